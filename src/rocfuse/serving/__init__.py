"""A rule applied to rows: in batches, or inside a data frame's own engine."""

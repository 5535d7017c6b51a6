"""A fitted ranking as plain data: pattern to integer log likelihood ratio."""

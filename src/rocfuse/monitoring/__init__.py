"""A shipped rule against new rows."""

"""Files and frames become columns. The only code that knows formats."""

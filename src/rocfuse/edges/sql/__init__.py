"""A rule as one SELECT that gives the very same verdicts."""

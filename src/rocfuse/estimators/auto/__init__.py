"""The default estimator: each pattern's counts, shrunk towards a blend of smooth models."""

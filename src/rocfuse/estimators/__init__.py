"""Ways to turn counts into a scorer. Each is a function with the `Estimator` signature."""

"""ROC curves as plain data: where they came from, their points, and the rules at those."""

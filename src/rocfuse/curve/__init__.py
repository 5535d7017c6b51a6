"""ROC geometry and statistics. Knows nothing of detectors or frames."""

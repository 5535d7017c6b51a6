"""Questions that are answered by resampling the fitting rows. Held-out rows take no part."""

"""Each detector's values become small integer levels."""

"""Columns become counts: their roles, the labels, and which of them are detectors."""

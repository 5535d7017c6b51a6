"""Patterns of levels, with their positives and negatives."""

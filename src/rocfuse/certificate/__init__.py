"""Held-out counts become a threshold and its bounds."""

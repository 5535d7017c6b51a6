"""A rule written for another system: one writer for each target."""

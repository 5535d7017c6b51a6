"""A ranking with a threshold: its verdicts, its text and its file."""

"""The split; and a ranking, an aim and evidence made into a rule."""

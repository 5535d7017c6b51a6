"""An aim and evidence become a threshold and its bounds. Each kind of either is one class."""

"""Which detector to call next, and when to stop, by imitating a full ranking."""

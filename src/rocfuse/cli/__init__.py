"""The `rocfuse` command."""

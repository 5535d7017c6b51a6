"""The public objects, which join the stages. Import them from `rocfuse` itself."""

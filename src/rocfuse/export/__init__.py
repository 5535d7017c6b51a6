"""A rule written for another system: one writer for each target.

The command's parser reads this table, so nothing heavy may be imported here.
"""

TARGETS: dict[str, tuple[str, ...]] = {
    "sql": ("dialect", "table", "column"),
    "python": (),
}
"""Each target with its options. `rocfuse export --to NAME` passes them to `Rule.to_NAME`."""

"""Imports run one way: edges, then api, then reading, then the core."""

import ast
from pathlib import Path

import rocfuse

SOURCE = Path(rocfuse.__file__).parent
CORE = (
    "common",
    "encoding",
    "counts",
    "curve",
    "scorers",
    "estimators",
    "certificate",
    "rule",
    "studies",
)
OUTER = ("rocfuse.edges", "rocfuse.sklearn", "rocfuse.api", "rocfuse.reading")
FRAMES_AND_OUTPUT = ("polars", "narwhals", "pandas", "matplotlib", "rich", "sqlglot")


def imports(folder, top_level_only=False):
    files = list((SOURCE / folder).rglob("*.py"))
    assert files
    for file in files:
        tree = ast.parse(file.read_text())
        for node in tree.body if top_level_only else ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_core_imports_no_edge():
    found = [name for folder in CORE for name in imports(folder)]
    assert not [name for name in found if name.startswith(OUTER + FRAMES_AND_OUTPUT)]


def test_the_curve_knows_nothing_of_detectors():
    own = [name for name in imports("curve") if name.startswith("rocfuse")]
    assert all(name.startswith(("rocfuse.curve", "rocfuse.common")) for name in own)


def test_reading_imports_only_the_core():
    assert not [name for name in imports("reading") if name.startswith(OUTER[:3])]


def test_the_public_objects_load_an_edge_only_when_asked_for_one():
    assert not [name for name in imports("api", top_level_only=True) if name.startswith(OUTER[:2])]

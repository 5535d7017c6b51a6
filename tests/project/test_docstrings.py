"""Runs the examples in the docstrings. Each imports what it uses, and starts in an empty folder."""

import doctest
import importlib
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"


def modules_with_examples():
    for path in sorted(SOURCE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(SOURCE).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_the_examples_print_what_they_show(name, tmp_path_factory, monkeypatch):
    module = importlib.import_module(name)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for docstring in doctest.DocTestFinder().find(module, globs={}):
        if docstring.examples:
            monkeypatch.chdir(tmp_path_factory.mktemp("example"))
            runner.run(docstring)
    assert runner.tries > 0
    assert runner.failures == 0

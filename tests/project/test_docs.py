"""Runs the examples in the README and docs/, a page at a time.

A `python` block is executed. In a `console` block, each `$ rocfuse` line is run, and the lines
shown under it must appear in its output, give or take the digits. `sh` blocks are not run.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )


def shape(text):
    return re.sub(r"[-+]?\d[\d.,e]*", "0", " ".join(text.split()))


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    cli("demo", "--save", "biopsies.csv")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for example in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            result = cli(*shlex.split(command, comments=True)[1:])
            assert result.status == (2 if "Error:" in example else 0), result.err
            for line in shown:
                assert line.strip() == "..." or shape(line) in shape(result.out + result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

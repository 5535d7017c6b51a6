"""`rocfuse export`."""

from __future__ import annotations

import sys
from argparse import Namespace
from importlib import import_module

from rocfuse.cli.shared import check_outputs, open_rule
from rocfuse.common.errors import option, warn
from rocfuse.common.files import atomic
from rocfuse.export import TARGETS


def run(options: Namespace) -> int:
    check_outputs(options)
    writer = import_module(f"rocfuse.export.{options.to}")
    content = writer.file_of(open_rule(options.rule)._record, **_settings(options))
    if options.output:
        with atomic(options.output) as stream:
            stream.write(content)
    else:
        sys.stdout.buffer.write(content)
    return 0


def _settings(options: Namespace) -> dict[str, str]:
    """The options that were given for the chosen target. Those of another get a warning."""
    known = {name for names in TARGETS.values() for name in names}
    settings = {}
    for name, value in vars(options).items():
        if name not in known or value is None:
            continue
        if name in TARGETS[options.to]:
            settings[name] = value
        else:
            warn(f"{option(name)} has no effect with --to {options.to}. Leave it out.")
    return settings

"""`rocfuse export`."""

from __future__ import annotations

import sys
from argparse import Namespace

from rocfuse.cli.shared import check_outputs, open_rule
from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.common.files import write_text
from rocfuse.export import TARGETS


def run(options: Namespace) -> int:
    check_outputs(options)
    settings = _settings(options)
    write = getattr(open_rule(options.rule), f"to_{options.to}")
    text = write(**settings).removesuffix("\n") + "\n"
    if options.output:
        write_text(options.output, text)
    else:
        sys.stdout.buffer.write(text.encode())
    return 0


def _settings(options: Namespace) -> dict[str, str]:
    """The options that were given for the chosen target. Those of another get a warning."""
    wanted = TARGETS[options.to]
    if "dialect" in wanted and not options.dialect:
        raise RocfuseError("Say which database with --dialect, such as: --dialect postgres")
    known = {name for names in TARGETS.values() for name in names}
    settings = {}
    for name, value in vars(options).items():
        if name not in known or value is None:
            continue
        if name in wanted:
            settings[name] = value
        else:
            warn(f"{option(name)} has no effect with --to {options.to}. Leave it out.")
    return settings

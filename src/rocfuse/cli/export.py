"""`rocfuse export`."""

from __future__ import annotations

import sys
from argparse import Namespace

from rocfuse.cli.shared import check_outputs, open_rule
from rocfuse.common.errors import RocfuseError
from rocfuse.common.files import write_text


def run(options: Namespace) -> int:
    check_outputs(options)
    if options.to == "sql" and not options.dialect:
        raise RocfuseError("Say which database with --dialect, such as: --dialect postgres")
    rule = open_rule(options.rule)
    if options.to == "python":
        text = rule.to_python()
    else:
        text = rule.to_sql(options.dialect, options.table, options.column) + "\n"
    if options.output:
        write_text(options.output, text)
    else:
        sys.stdout.buffer.write(text.encode())
    return 0

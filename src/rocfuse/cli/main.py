"""Runs a command, and turns every way that it can end into a message and an exit status."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import cache

from rocfuse.cli.parser import COMMANDS, build_parser
from rocfuse.cli.progress_bars import terminal_progress
from rocfuse.common.errors import RocfuseError, RocfuseWarning, command_line_wording
from rocfuse.common.wording import printable

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return 0
    try:
        return _run(options)
    except RocfuseError as error:
        return _fail(str(error))
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except OSError as error:
        _drop_output()
        return _fail(f"{error.strerror or error}. Check the files and the free space.")
    except MemoryError:
        return _fail("Out of memory. Use fewer rows or detectors.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED


def _run(options: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    show = cache(_show_warning)  # a file may be read twice, but each warning is given once
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with command_line_wording(), terminal_progress(), warnings.catch_warnings():
        warnings.simplefilter("always", RocfuseWarning)
        warnings.showwarning = lambda message, *_, **__: show(str(message))
        module = importlib.import_module(f"rocfuse.cli.{COMMANDS[options.command].module}")
        status: int = getattr(module, f"run_{options.command}")(options)
    sys.stdout.flush()
    return status


def _show_warning(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


def _fail(message: str) -> int:
    print(f"Error: {printable(message)}", file=sys.stderr)
    return BAD_INPUT


def _drop_output() -> None:
    """Python flushes once more at exit, which would fail again and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

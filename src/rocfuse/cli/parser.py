"""The commands and their flags. Imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import NamedTuple

from rocfuse import __version__
from rocfuse.counts.roles import ROLES
from rocfuse.export import TARGETS


class Command(NamedTuple):
    module: str
    """Where in `cli` its function `run_NAME` is."""
    summary: str
    flags: list[Callable[[ArgumentParser], None]]


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rocfuse",
        description="Combine detectors into the rule that detects the most within a false-alarm "
        "budget, and certify that the budget holds on new cases.",
        epilog="New here? Run: rocfuse demo",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rocfuse {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (_, summary, flags) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add in flags:
            add(command)
        if _table in flags:
            _reading(command)
    return parser


def _share(text: str) -> float:
    try:
        return float(text[:-1] + "e-2") if text.endswith("%") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number such as 0.05 or 5%") from None


def _confidence(text: str) -> float | None:
    return None if text.lower() == "none" else _share(text)


def _holdout(text: str) -> float | str:
    try:
        return _share(text)
    except ArgumentTypeError:
        return text


def _rule_file(parser: ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", help="a rule saved with -o")


def _table(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="CSV, TSV, Parquet, Excel, JSON or ARFF; - reads standard input",
    )


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading (ordinary files need none of these)").add_argument
    add("--sheet", metavar="NAME", help="an Excel sheet's name or number")
    add("--delimiter", metavar="CHAR", help="the character between cells, or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1250")
    add("--header-row", type=int, metavar="N", help="the header's line, from 1")
    add("--missing", metavar="A,B", help="further words that mean no answer")
    add("--categories", metavar="A,B", help="columns where words may stand among numbers")
    add(
        "--long",
        metavar="CASE,DETECTOR,OUTPUT",
        help="the file has a row for each case and detector",
    )
    add("--truth", metavar="FILE", help="with --long: a second file with the case and its label")


def _labels(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("labels").add_argument
    add("--label", required=True, metavar="COL", help="the column with the truth")
    add("--positive", metavar="V", help="the label to detect, unless it is 1, true or yes")
    for name, role in ROLES.items():
        if role.tag is None:
            add(f"--{name}", metavar="COL", help=role.meaning)
    add("--exclude", metavar="A,B", help="columns to leave out")


def _combining(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("combining").add_argument
    add("--detectors", metavar="A,B", help="the columns to combine (default: all that can be)")
    for name, role in ROLES.items():
        if role.tag is not None:
            add(f"--{name}", metavar="COL", help=role.meaning)
    add(
        "--holdout",
        default="auto",
        type=_holdout,
        metavar="H",
        help="auto (default), a share, 0, or a second file",
    )
    add(
        "--plan-fpr",
        type=_share,
        metavar="R",
        help="the budget that the split plans for (default: --max-fpr)",
    )
    add("--plan-confidence", type=_share, metavar="C", help="likewise (default: --confidence)")
    add(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="choose it once; retrying voids the guarantee",
    )


def _aim(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("aim (give one)").add_argument
    add("--max-fpr", type=_share, metavar="R", help="the false-alarm budget, such as 0.01")
    add("--min-tpr", type=_share, metavar="R", help="the detection rate to reach")
    add("--min-precision", type=_share, metavar="R", help="the share of alarms that must be true")
    add("--false-alarm-cost", type=float, metavar="X", help="with --miss-cost: the cheapest rule")
    add("--miss-cost", type=float, metavar="X")
    add(
        "--prevalence",
        type=_share,
        metavar="R",
        help="the share of positives (default: the table's)",
    )


def _rule(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the rule").add_argument
    add(
        "--confidence",
        type=_confidence,
        default=0.95,
        metavar="C",
        help="0.95 (default), or none for no guarantee",
    )
    add(
        "--randomize",
        action="store_true",
        help="alarm at random on ties, to spend the whole budget",
    )
    add(
        "--estimator",
        default="auto",
        metavar="NAME",
        help="auto (default), counts, add-one, independent or genetic",
    )
    add("--compact", action="store_true", help="a rule small enough for SQL")
    add(
        "--max-terms",
        type=int,
        metavar="N",
        help="a rule of at most N conditions, to read and sign",
    )
    add("-o", "--output", metavar="RULE", help="save the rule as JSON")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print strict JSON")


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--save", metavar="CSV", help="also write the demo's table to this file")


def _predicting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a CSV or Parquet file (default: CSV on standard output)",
    )
    add("--column", default="alarm", metavar="NAME", help="the new column's name (default: alarm)")
    add("--strict", action="store_true", help="refuse a value that fitting never saw")
    add("--seed", type=int, metavar="N", help="make a randomized rule's draws repeatable")
    add("--id", metavar="COL", help="draw from this case id, for the same verdict in any batch")


def _scores(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("scores").add_argument
    add("--score", metavar="A,B", help="the columns to analyse (default: all that can be scores)")
    add(
        "--direction",
        choices=["higher", "lower"],
        default="higher",
        help="which values are suspicious",
    )
    add("--lower", metavar="A,B", help="the scores whose low values are suspicious")
    add(
        "--nan",
        choices=["drop", "lowest"],
        default="drop",
        help="leave out empty cells (default), or rank them last",
    )
    add(
        "--partial", type=_share, metavar="R", help="also give the area up to this false-alarm rate"
    )
    add("--randomize", action="store_true", help="meet the aim with a random mix on the hull")
    add("-o", "--output", metavar="RULE", help="save the rule that meets the aim")
    add = parser.add_argument_group("plot").add_argument
    add("--plot", metavar="FILE", help="draw the curves as PNG, SVG or PDF")
    add("--hull", action="store_true", help="add the convex hull")
    add("--band", action="store_true", help="add 95%% bootstrap bands")
    add("--zoom", type=_share, default=1.0, metavar="R", help="the highest false-alarm rate shown")
    add("--log", action="store_true", help="make the false-alarm axis logarithmic")


def _checking(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--label", metavar="COL", help="the column with the truth (default: the rule's)")
    add("--positive", metavar="V", help="the label to detect (default: the rule's)")
    add("--count", metavar="COL", help="how many cases each row stands for")
    add("--group", metavar="COL", help="rows with one value here count as one case")
    add("--max-fpr", type=_share, metavar="R", help="the budget to check (default: the rule's)")
    add("--confidence", type=_share, default=0.95, metavar="C", help="default: 0.95")


def _exporting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--to", choices=list(TARGETS), default="sql", help="default: sql")
    add(
        "--dialect",
        metavar="NAME",
        help="duckdb, sqlite, postgres, spark, mysql, bigquery or snowflake",
    )
    add("--table", metavar="NAME", help="the table to select from (default: cases)")
    add("--column", metavar="NAME", help="the new column's name (default: alarm)")
    add("-o", "--output", metavar="FILE", help="default: standard output")


def _budget(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-fpr",
        type=_share,
        default=0.01,
        metavar="R",
        help="the false-alarm budget (default: 0.01)",
    )


def _selecting(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("selecting").add_argument
    add("--prices", metavar="A=1,B=5", help="a price for every detector")
    add(
        "--size",
        type=int,
        metavar="N",
        help="keep at most N detectors (default: as few as do as well)",
    )
    add("--max-price", type=float, metavar="X", help="keep detectors for at most this total price")


def _methods(parser: ArgumentParser) -> None:
    parser.add_argument("--methods", metavar="A,B", help="the rivals to try (default: all)")


def _report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="HTML", help="write a self-contained page")


COMMANDS = {
    "demo": Command("making", "run the main job on real data that needs no download", [_demo]),
    "fit": Command(
        "making",
        "find, certify and save the best rule",
        [_table, _labels, _aim, _rule, _combining, _report, _json],
    ),
    "predict": Command(
        "using", "write the input's rows plus an alarm column", [_rule_file, _table, _predicting]
    ),
    "roc": Command(
        "analysing",
        "analyse and compare single scores",
        [_table, _labels, _scores, _aim, _report, _json],
    ),
    "check": Command(
        "using",
        "see whether the budget still holds on new rows; status 1 if it is broken",
        [_rule_file, _table, _checking, _json],
    ),
    "export": Command(
        "using", "write the rule as SQL or as one Python file", [_rule_file, _exporting]
    ),
    "select": Command(
        "making",
        "find which detectors to keep",
        [_table, _labels, _budget, _selecting, _rule, _combining, _json],
    ),
    "compare": Command(
        "making",
        "set rival methods side by side, on unseen rows",
        [_table, _labels, _budget, _methods, _combining, _report, _json],
    ),
}

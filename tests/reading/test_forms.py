"""One table, written in many forms, must give one result."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rocfuse

FIT = ("--label", "label", "--max-fpr", "0.2", "--estimator", "independent", "--json")
SPELLINGS = [
    ("0", "1"),
    ("-1", "1"),
    ("FALSE", "TRUE"),
    ("no", "Yes"),
    ("N", "Y"),
    ("f", "t"),
    ("Negative", "positive"),
    ("0.0", "1.0"),
]


def clean(seed=0, rows=120):
    rng = np.random.default_rng(seed)
    label = rng.random(rows) < 0.4
    return {
        "label": label.tolist(),
        "flag": (rng.random(rows) < 0.2 + 0.5 * label).tolist(),
        "amount": np.exp(rng.normal(7 + label)).round(2).tolist(),
        "share": [None if rng.random() < 0.1 else round(rng.beta(2 + 2 * y, 3), 3) for y in label],
        "café": np.where(rng.random(rows) < 0.3 + 0.4 * label, "crème; a", "thé, b").tolist(),
    }


def result(table, rows=None):
    """Everything that fitting decides, as seen on the clean rows."""
    combination = rocfuse.combine(table, label="label", estimator="independent")
    rule = combination.rule(max_fpr=0.2)
    return combination.rows, rule.certificate, combination.score(rows or clean()).tolist()


def spelled_rows(table, rng, decimal):
    def pick(options):
        return options[rng.integers(len(options))]

    marks = str.maketrans(",.", ".,") if decimal == "," else {}
    label, flag = pick(SPELLINGS), pick(SPELLINGS)
    amount, percent = pick(["{}", "{:,.2f}", "{:.10e}"]), rng.random() < 0.5
    gap = pick(["", "NA", "N/A", "NaN", "null", "?", ".", "#N/A"])
    pad, case = pick(["{}", " {}", "{} "]), pick([str, str.upper, str.title])
    rows = [[pad.format(case(name)) for name in table]]
    for y, fired, money, share, word in zip(*table.values()):
        share = (
            gap if share is None else (f"{share:.1%}" if percent else str(share)).translate(marks)
        )
        numbers = [text.translate(marks) for text in (label[y], flag[fired], amount.format(money))]
        rows.append([pad.format(cell) for cell in (*numbers, share, case(word))])
    return rows, pick


def saved_by_someone(table, seed):
    rng = np.random.default_rng(seed)
    delimiter = ",;\t|"[rng.integers(4)]
    rows, pick = spelled_rows(table, rng, ".,"[rng.integers(2)])
    width = len(rows[0])
    rows.insert(rng.integers(2, 100), pick([[], [""] * width, rows[0], ["  "]]))
    above = pick(
        [[], [["Results, 2024"], []], [["Report", *[""] * (width - 1)], ["By", "lab", "", "", ""]]]
    )
    below = pick(
        [[], [[], []], [[], ["Source: the lab"]], [["Total", "4", "12", "", ""]], [["(120 rows)"]]]
    )
    text = io.StringIO()
    style = {
        "lineterminator": pick(["\n", "\r\n", "\r"]),
        "quoting": pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    csv.writer(text, delimiter=delimiter, **style).writerows(above + rows + below)
    data = text.getvalue().encode(pick(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]))
    return pick([bytes, gzip.compress])(data)


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.filterwarnings("ignore:Took line|Skipped|.* as Windows-1252")
def test_text_files(seed, tmp_path):
    (tmp_path / "saved.txt").write_bytes(saved_by_someone(clean(), seed))
    assert result(tmp_path / "saved.txt") == result(clean())


def write_excel(path):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("cases")
    for row in [["Title"], [], list(clean()), *zip(*clean().values()), [], ["Total", 3]]:
        sheet.append(row)
    book.save(path)


def write_arff(path):
    kinds = ["{False,True}", "{False,True}", "numeric", "numeric", "string"]
    lines = [
        "% made up",
        "@RELATION t",
        *(f"@attribute '{n}' {k}" for n, k in zip(clean(), kinds)),
        "@data",
    ]
    lines += [
        ",".join("?" if v is None else repr(v) for v in row) for row in zip(*clean().values())
    ]
    path.write_text("\n".join(lines), "utf-8")


def write_parts(path):
    pl.DataFrame(clean()).write_parquet(path, partition_by="label")
    (path / "_SUCCESS").touch()


WRITERS = {
    "parquet": lambda path: pl.DataFrame(clean()).write_parquet(path),
    "partitioned": write_parts,
    "xlsx": write_excel,
    "arff": write_arff,
    "jsonl": lambda path: pl.DataFrame(clean()).write_ndjson(path),
    "records": lambda path: path.write_text(json.dumps(pl.DataFrame(clean()).to_dicts(), indent=1)),
    "pandas json": lambda path: pd.DataFrame(clean()).to_json(path),
    "pandas csv": lambda path: pd.DataFrame(clean()).to_csv(path),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.filterwarnings("ignore:Took line|Skipped|Columns left out")
def test_other_formats(kind, tmp_path):
    WRITERS[kind](tmp_path / "it's [1] *")
    assert result(tmp_path / "it's [1] *") == result(clean())


@pytest.mark.parametrize("rows", [79_990, 80_010, 80_100])  # a block ends after 80,000 of them
@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_a_footer_is_found_wherever_a_block_ends(rows, ending, tmp_path):
    lines = [f'{n % 2},{n % 3},"{"x" * 93}"' for n in range(rows)]
    footer = ["", *["Note: made up"] * 15]
    (tmp_path / "t").write_text(ending.join(["label,a,note", *lines, *footer]), newline="")
    with pytest.warns(rocfuse.RocfuseWarning, match=f"footer from line {rows + 3} "):
        counts = rocfuse.count(tmp_path / "t", label="label", detectors="a")
    assert (counts.positives, counts.negatives) == (rows // 2, rows // 2)


def test_records_of_more_than_one_block(tmp_path):
    first = {f"rare{n}": 0 for n in range(1000)}  # 1,000 columns of 2,100 rows
    records = [first | {"label": 0, "a": 0}, *({"label": n % 2, "a": n % 3} for n in range(2099))]
    (tmp_path / "t").write_text("\n".join(map(json.dumps, records)))
    counts = rocfuse.count(tmp_path / "t", label="label", detectors="a")
    assert (counts.positives, counts.negatives) == (1049, 1051)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_glob(suffix, tmp_path):
    for number, part in enumerate(pl.DataFrame(clean()).iter_slices(50)):
        getattr(part, f"write_{suffix}")(tmp_path / f"part{number}.{suffix}")
    assert result(str(tmp_path / f"part*.{suffix}")) == result(clean())


FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "arrow-backed": lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: pd.DataFrame(table, dtype=object, index=range(500, 380, -1)),
    "categorical": lambda table: pd.DataFrame(table).astype("category"),
    "polars": pl.DataFrame,
    "polars text": lambda table: pl.DataFrame(table).cast(pl.String).cast({"café": pl.Categorical}),
    "pyarrow": pa.table,
    "structured": lambda table: pd.DataFrame(table).to_records(index=False),
    "records": lambda table: pl.DataFrame(table).to_dicts(),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind):
    assert result(FRAMES[kind](clean())) == result(clean())


def test_booleans_with_gaps():
    table = clean() | {"flag": [None if n % 7 == 0 else v for n, v in enumerate(clean()["flag"])]}
    for frame in ("nullable", "arrow-backed", "objects", "polars", "pyarrow"):
        assert result(FRAMES[frame](table), table) == result(table, table)


@pytest.mark.parametrize("second_file", [False, True])
def test_long_form(second_file, cli):
    wide = pl.DataFrame(clean()).drop("café").cast({"flag": pl.Float64}).with_row_index("case")
    long = (
        wide.unpivot(index=["case", "label"]).drop_nulls().sample(fraction=1, shuffle=True, seed=0)
    )
    (long.drop("label") if second_file else long).write_csv("long.csv")
    wide.select("case", "label").write_csv("truth.csv")
    wide.write_csv("wide.csv")
    form = ["--long", "case,variable,value"]
    fitted = cli(
        "fit", "long.csv", *FIT, *form, *["--truth", "truth.csv"] * second_file, "-o", "rule.json"
    )
    assert json.loads(fitted.out)["rule"] == json.loads(cli("fit", "wide.csv", *FIT).out)["rule"]
    verdicts = pl.read_csv(cli("predict", "rule.json", "long.csv", *form).raw).sort("case")
    assert verdicts["alarm"].to_list() == rocfuse.load("rule.json").predict(wide).tolist()


def test_standard_input(cli):
    pl.DataFrame(clean()).write_csv("clean.csv")
    piped = cli("fit", "-", *FIT, stdin=gzip.compress(Path("clean.csv").read_bytes()))
    assert piped.out == cli("fit", "clean.csv", *FIT).out != ""


def test_the_first_decimal_on_row_59_000(tmp_path):
    lines = ["label,a", *["0,0", "1,1"] * 30_000]
    lines[59_000] = "1,0.4"
    (tmp_path / "late.csv").write_text("\n".join(lines))
    assert len(rocfuse.count(tmp_path / "late.csv", label="label")) == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fitted", SPELLINGS)
def test_a_rule_predicts_the_same_on_any_spelling(fitted):
    table = {"a": [*fitted], "label": [0, 1]}
    rule = rocfuse.combine(table, label="label", holdout=0, estimator="counts").rule(
        0, confidence=None
    )
    for asked in [*SPELLINGS, (False, True), (0, 1)]:
        assert rule.predict({"A ": list(asked)}, strict=True).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("varibench_selected_tool_scores.csv", ["True Label"], (3000, 1185, 32)),
        ("Training Dataset.arff", ["Result", "--positive", "-1"], (11055, 4898, 30)),
        ("TubeSpam_lf_matrix_train.csv", ["Label", "--exclude", "Snorkel"], (1407, 723, 10)),
        ("ddimer.txt", ["group", "--detectors", "ddimer,log_leukocyte"], (225, 110, 2)),
        ("dataR2.xlsx", ["Classification", "--positive", "2"], (116, 64, 9)),
        ("demo_5Ags.csv", ["Class", "--positive", "A"], (170, 40, 5)),
        (
            "rte_label.csv",
            ["truth", "--long", "item,worker,label", "--truth", "rte_truth.csv"],
            (800, 400, 164),
        ),
    ],
)
def test_real_files(cli, data, monkeypatch, name, arguments, expected):
    monkeypatch.chdir(data / "raw")
    summary = json.loads(cli("fit", name, *FIT[2:], "--label", *arguments).out)
    assert (summary["rows"], summary["positives"], len(summary["detectors"])) == expected

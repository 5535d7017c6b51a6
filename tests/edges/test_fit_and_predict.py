import json
from pathlib import Path

import polars as pl
import pytest

import rocfuse
from tests.worlds import verdict_table

FIT = ("fit", "cases.csv", "--label", "label", "--max-fpr", "0.05")


@pytest.fixture(autouse=True)
def cases(cli):
    pl.DataFrame(verdict_table()).write_csv("cases.csv")


def test_the_main_job_on_real_verdicts(cli, data):
    file = data / "tables/variant_verdicts.csv"
    fitted = cli("fit", file, *FIT[2:], "-o", "rule.json", "--json")
    summary = json.loads(fitted.out)
    assert (summary["rows"], summary["positives"], len(summary["detectors"])) == (10266, 4309, 7)
    assert summary["rule"]["certificate"]["fpr_upper"] <= 0.05 < summary["rule"]["tpr"]
    rows = pl.read_csv(cli("predict", "rule.json", file).raw)
    assert rows["alarm"].to_list() == rocfuse.load("rule.json").predict(pl.read_csv(file)).tolist()
    assert rows.filter(label=0)["alarm"].mean() < 0.05


def test_equal_input_gives_equal_json(cli):
    first = cli(*FIT, "--json").out
    assert first == cli(*FIT, "--json", "-o", "rule.json").out
    assert json.loads(first)["rule"]["measured_on"] == "held-out"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*FIT[:3], "lable", *FIT[4:]), "Did you mean 'label'"),
        ((*FIT[:5], "0.001"), "--confidence none"),
        ((*FIT[:5], "5"), "--max-fpr 5.0 must be"),
        (FIT[:4], "exactly one aim"),
        ((*FIT, "-o", "./cases.csv"), "would overwrite"),
        ((*FIT, "-o", "nowhere/rule.json"), "folder that exists"),
        ((*FIT, "--estimator", "magic"), "Choose from"),
        (("predict", "cases.csv", "cases.csv"), "not a rocfuse file"),
    ],
)
def test_bad_input_gives_status_2_and_a_message(cli, arguments, message):
    before = Path("cases.csv").read_bytes()
    result = cli(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert Path("cases.csv").read_bytes() == before


def test_an_alarm_column_is_never_replaced(cli):
    cli(*FIT, "-o", "rule.json")
    cli("predict", "rule.json", "cases.csv", "-o", "once.csv")
    assert "already has a column 'alarm'" in cli("predict", "rule.json", "once.csv").err


def test_the_demo_ends_with_a_certificate_and_a_command(cli):
    out = cli("demo").out
    assert "Certified" in out and "rocfuse fit" in out.splitlines()[-1]

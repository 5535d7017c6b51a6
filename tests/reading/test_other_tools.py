"""Files with the marks that pandas, Excel, Weka and others leave on them."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rocfuse
from tests.worlds import verdict_table

TABLE = pd.DataFrame(verdict_table(200, 2))
COUNTS = rocfuse.count(TABLE, label="label")


@pytest.fixture
def predicted(cli):
    rocfuse.from_rates([0.9, 0.8], [0.05, 0.1]).rule(0.06).save("rule.json")  # alarms when Y1 does
    return lambda *arguments: cli("predict", "rule.json", *arguments).out.splitlines()


def test_a_saved_index_is_no_detector(tmp_path):
    TABLE.sort_values("label", ignore_index=True).sample(frac=1, random_state=0).to_parquet(
        tmp_path / "t"
    )
    with pytest.warns(rocfuse.RocfuseWarning, match="a data frame's index"):
        assert rocfuse.count(tmp_path / "t", label="label") == COUNTS


@pytest.mark.filterwarnings("ignore:Columns left out")
def test_pandas_own_types_in_parquet(predicted):
    months = pd.period_range("2020-01", periods=200, freq="M")
    TABLE.assign(month=months, band=pd.interval_range(0, 200)).to_parquet("t.parquet")
    assert rocfuse.count("t.parquet", label="label") == COUNTS
    assert [line[-1] for line in predicted("t.parquet")[1:]] == list(map(str, TABLE["Y1"]))


def test_parts_may_differ_in_their_number_types(tmp_path):
    TABLE[:100].to_parquet(tmp_path / "0.parquet")
    TABLE[100:].astype({"Y1": float}).to_parquet(tmp_path / "1.parquet")
    assert rocfuse.count(tmp_path, label="label") == COUNTS
    TABLE[100:].drop(columns="Y1").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(rocfuse.RocfuseError, match="differ in their columns"):
        rocfuse.count(tmp_path, label="label")


def test_a_partition_keeps_its_zeros_and_takes_no_output(predicted, cli):
    rows = pd.DataFrame({"Y1": [1, 0], "Y2": [0, 0], "site": ["007", "12"], "year": [2024, 2025]})
    rows.to_parquet("cases", partition_cols=["site", "year"])
    assert predicted("cases")[1:] == ["1,0,007,2024,1", "0,0,12,2025,0"]
    assert "input folder" in cli("predict", "rule.json", "cases", "-o", "cases/out.parquet").err
    assert "End its name" in cli("predict", "rule.json", "cases", "-o", "out.feather").err


def test_json_numbers_and_lists_stay_as_written(predicted):
    Path("one.json").write_text('{"Y1": 1, "Y2": 0, "price": 1.10, "tags": [{"x": 2.50}]}')
    assert predicted("one.json") == ["Y1,Y2,price,tags,alarm", '1,0,1.10,"[{""x"": 2.50}]",1']


@pytest.mark.parametrize("orient", ["index", "columns"])
def test_json_by_index_or_by_column(orient, tmp_path):
    TABLE.to_json(tmp_path / "t.json", orient=orient)
    assert rocfuse.count(tmp_path / "t.json", label="label") == COUNTS


def test_excel_ids_and_dates_stay_as_shown(predicted):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["id", "day", "Y1", "Y2"])
    sheet.append([7, datetime.date(2024, 1, 2), 1, 0])
    sheet["A2"].number_format = "000"
    book.save("t.xlsx")
    assert predicted("t.xlsx")[1] == "007,2024-01-02,1,0,1"


def test_a_sheet_need_not_start_or_end_with_its_table(predicted):
    sheet = (book := openpyxl.Workbook()).active
    for row in ([], [None, "id", "Y1", "Y2"], [None, 7, 1, 0], *[[None, '=""']] * 3):
        sheet.append(row)
    sheet["B3"].number_format = "000"
    book.save("t.xlsx")
    assert predicted("t.xlsx")[1:] == [",007,1,0,1"]


def test_json_from_python_may_hold_nan(predicted):
    Path("t.jsonl").write_text('{"Y1": 1, "Y2": NaN}\n{"Y1": 0, "Y2": 1}\n')
    assert predicted("t.jsonl")[1:] == ["1,NaN,1", "0,1,0"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-be", "utf-32"])
def test_the_only_accent_may_come_last(predicted, encoding):
    Path("t.csv").write_text("Y1,Y2,note\n" + "0,0,x\n" * 30_000 + "1,0,é\n", encoding)
    assert predicted("t.csv")[-1] == "1,0,é,1"


@pytest.mark.parametrize("rarely", ["plain", '5" disk'])
def test_a_large_file_with_cells_of_several_lines(predicted, cli, rarely):
    notes = [f'case {n}, said\n"{"so " * 80}"\r\nend' for n in range(70_000)]  # 19 MB
    cells = ['"' + note.replace('"', '""') + '"' for note in notes]
    notes[::20_000] = cells[::20_000] = [rarely] * 4
    text = "Y1,Y2,note\n" + "".join(f"1,0,{cell}\n" for cell in cells)
    Path("t.csv").write_bytes(text.encode())
    cli("predict", "rule.json", "t.csv", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["note"].tolist() == notes
    Path("t.csv").write_bytes(text.encode() + b"1,0\n")
    assert f"line {len(text.splitlines()) + 1} has 2" in cli("predict", "rule.json", "t.csv").err


def test_arff_with_tabs_and_comments(predicted):
    head = "@relation r\n@attribute Y1 {0,1}\n@attribute Y2 real\n@attribute note string\n@data\n"
    Path("t.arff").write_text(head + "1\t0\t'a, 5 %'\n0,1,9% % a remark\n")
    assert predicted("t.arff")[1:] == ['1,0,"a, 5 %",1', "0,1,9%,0"]


@pytest.mark.usefixtures("predicted")
def test_long_form_is_checked_without_labels(cli):
    TABLE[["Y1", "Y2"]].reset_index().melt("index").to_csv("votes.csv", index=False)
    found = cli("check", "rule.json", "votes.csv", "--long", "index,variable,value", "--json")
    assert json.loads(found.out)["alarm_rate"] == pytest.approx(TABLE["Y1"].mean())


def test_new_rows_without_the_positive_label_are_called_out():
    table = TABLE.assign(label=np.where(TABLE["label"], "fraud", "ok"))
    rule = rocfuse.combine(table, label="label", positive="fraud").rule(0.2)
    with pytest.warns(rocfuse.RocfuseWarning, match="No row has 'fraud'.*'FRAUDULENT'"):
        rule.check(table.assign(label="FRAUDULENT"))

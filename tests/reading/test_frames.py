import datetime
import uuid

import pandas as pd
import pyarrow as pa
import pytest

import rocfuse

RULE = rocfuse.from_rates([0.9, 0.8], [0.05, 0.1]).rule(max_fpr=0.06)  # alarms when Y1 does

HOLDERS = {
    "array": lambda array: array,
    "chunks": lambda array: pa.chunked_array([array[:2], array[2:]]),
    "pandas": lambda array: array.to_pandas(),
    "pandas on Arrow": lambda array: array.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("as_dictionary", [False, True])
@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), (0, 1), (0.0, 1.0), (False, True)])
@pytest.mark.filterwarnings("ignore:.*never seen in fitting|Left out 2 rows")
def test_an_arrow_null_is_missing(no, yes, as_dictionary, hold):
    array = pa.array([yes, no, None, yes, None])
    values = hold(array.dictionary_encode() if as_dictionary else array)
    assert RULE.predict({"Y1": values, "Y2": [1] * 5}).tolist() == [1, 0, 0, 1, 0]
    counts = rocfuse.count({"a": [1, 0, 0, 1, 0], "label": values}, label="label")
    assert (counts.positives, counts.negatives) == (2, 1)


@pytest.mark.parametrize(
    "extra",
    [pd.NA, pd.NaT, datetime.date(2024, 1, 1), uuid.UUID(int=1), [1, 2], {"a": 1}],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.*never seen in fitting")
def test_one_row_may_hold_anything_else(extra):
    row = {"id": "ab", "Y1": 1, "y2": pd.NA, "extra": extra}
    for form in (row, pd.Series(row)):
        assert RULE.predict(form).tolist() == [1] and RULE.explain(form).alarm_probability == 1


def test_a_column_beside_a_single_value_is_refused():
    with pytest.raises(rocfuse.RocfuseError, match="differ in length.*'Y2' has 1"):
        RULE.predict({"Y1": [1, 0, 1], "Y2": "yes"})


def test_a_series_named_for_the_detector_is_its_column():
    rule = rocfuse.roc([0, 1], [1, 2], name="s").rule(0)
    assert rule.predict(pd.Series([1, 2, 3], index=list("rst"), name="s")).tolist() == [0, 1, 1]

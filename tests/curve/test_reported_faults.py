"""Each case stands for a fault that users reported in another ROC tool."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rocfuse
from tests.worlds import points

CASES = """ties_row_order constant_score hull_vs_auc collinear_budget nan_score inf_score one_class
labels_text labels_pm1 bool_inputs auto_direction weight_zero weight_negative weight_float32
score_float16_counts int32_pairs tiny_scores int64_above_2p53 threshold_inclusive json_infinity
pauc_convention pauc_below_chance delong_perfect delong_one_positive delong_sign
delong_zero_variance youden_tie cost_optimal column_order random_reproducible unseen_category
abstain_level few_negatives csv_late_float"""
MESSAGES = {
    "nan_score": "score.*NaN.*index 2",
    "one_class": "no positive rows",
    "weight_negative": "'weight' has -2.*index 2.*negative",
    "labels_text": "'attack'.*'normal'.*positive=",
    "delong_perfect": "degenerate",
    "delong_one_positive": "DeLong.*at least 2 rows of each class",
    "delong_zero_variance": "variance.*is zero",
    "unseen_category": "'a' has the value 2",
    "few_negatives": "needs 59 held-out negatives.*only 20",
}


class Case:
    def __init__(self, given):
        self.given = given
        self.label = self.column(given["label"])

    def column(self, values, dtype=None):
        values = [float(v) if v in ("nan", "inf", "-inf") else v for v in values]
        return np.repeat(np.array(values, dtype), self.given.get("repeat", 1))

    def arguments(self):
        given = self.given
        options = {"positive": self.given.get("positive")}
        if "weight" in given:
            options["weight"] = self.column(given["weight"], given.get("weight_dtype"))
        return (self.label, self.column(given["score"], given.get("score_dtype"))), options

    def detectors(self):
        return {name: self.column(values) for name, values in self.given["detectors"].items()}

    def combination(self):
        return rocfuse.combine(self.detectors(), label=self.label, estimator="counts", holdout=0)

    def curve(self):
        if "detectors" in self.given:
            return self.combination().curve
        arrays, options = self.arguments()
        return rocfuse.roc(*arrays, **options)

    def rule(self, randomize=True):
        source = self.combination() if "detectors" in self.given else self.curve()
        return source.rule(max_fpr=self.given["max_fpr"], confidence=None, randomize=randomize)

    def test(self, alternative="two-sided"):
        return rocfuse.compare_auc(self.label, *self.detectors().values(), alternative=alternative)

    def best_points(self):
        costs = [self.given.get(key) for key in ("cost_fp", "cost_fn", "prevalence")]
        point = self.curve().cheapest(*costs) if all(costs) else self.curve().youden()
        return [{"fpr": t.fpr, "tpr": t.tpr, "threshold": t.threshold} for t in point.ties]

    def areas(self):
        arrays, options = self.arguments()
        return {self.curve().auc, rocfuse.auc(*arrays, **options)}

    def saves_strict_json(self):
        self.rule().save("rule.json")
        return bool(json.loads(Path("rule.json").read_text(), parse_constant=pytest.fail))

    def troubled_call(self):
        if "predict" in self.given:
            return self.rule().predict(self.given["predict"])
        return self.test() if "detectors" in self.given else self.curve().auc_interval()


NUMBERS = {
    "auc": lambda c: list(c.areas()),
    "roc_fpr_tpr": lambda c: points(c.curve()),
    "hull_fpr_tpr": lambda c: points(c.curve().hull()),
    "hull_auc": lambda c: c.curve().hull().auc,
    "best_tpr_deterministic": lambda c: [c.rule(False).tpr, c.curve().at(c.given["max_fpr"]).tpr],
    "best_tpr_randomised": lambda c: [
        c.rule().tpr,
        c.curve().at(c.given["max_fpr"], randomize=True).tpr,
    ],
    "delong_variance": lambda c: c.curve().auc_variance,
    "delong_ci95": lambda c: c.curve().auc_interval(),
    "partial_auc_raw": lambda c: c.curve().partial_auc(fpr=c.given["fpr_range"]),
    "partial_auc_mcclish": lambda c: c.curve().partial_auc(c.given["fpr_range"], standardize=True),
    "z_a_minus_b": lambda c: c.test().z,
    "p": lambda c: c.test().p,
    "p_a_greater": lambda c: c.test("greater").p,
    "p_a_less": lambda c: c.test("less").p,
    "auc_a": lambda c: c.test().auc_a,
    "auc_b": lambda c: c.test().auc_b,
    "variance_of_difference": lambda c: c.test().variance,
    "alarm_probability": lambda c: c.rule().alarm_probability(c.given["predict"]),
}
EXACT = {
    "thresholds": lambda c: c.curve().thresholds.tolist(),
    "best_points": Case.best_points,
    "saved_rule_is_strict_json": Case.saves_strict_json,
    "alarm_on_values": lambda c: [v for v in (-1, 0, 1) if c.rule().predict({"a": [v]})[0]],
    "same_seed_same_output": lambda c: (
        len({c.rule().predict(c.detectors(), seed=1).tobytes() for _ in range(9)}) == 1
    ),
}
ERRORS = {
    "error": Case.curve,
    "error_if_positive_omitted": lambda c: rocfuse.roc(*c.arguments()[0]),
    "error_for_interval": lambda c: c.curve().auc_interval(),
    "error_if_strict": lambda c: c.rule().predict(c.given["predict"], strict=True),
    "error_for_certificate": lambda c: c.curve().rule(max_fpr=0.05, confidence=0.95),
}
ALSO_WARNS = {
    "auto_direction": "worse than chance",
    "youden_tie": "worse than chance",
    "delong_perfect": "degenerate",
    "delong_zero_variance": "variance of the difference is zero",
    "cost_optimal": "cheapest choice is to never alarm",
}


def marked(name):
    marks = (
        [pytest.mark.filterwarnings(f"ignore:.*{ALSO_WARNS[name]}")] if name in ALSO_WARNS else []
    )
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [marked(name) for name in CASES.split()])
def test_case(name, data, cli):
    cases = {case["id"]: case for case in json.loads((data / "reference/cases.json").read_text())}
    case = Case(cases[name]["input"])
    expected = cases[name]["expect"]
    for key in expected.keys() - {"auc_exact", "min_negatives"}:
        if key in NUMBERS:
            assert_allclose(NUMBERS[key](case), expected[key], rtol=1e-12, atol=1e-15, err_msg=key)
        elif key in EXACT:
            assert EXACT[key](case) == expected[key]
        elif key == "warning":
            with pytest.warns(rocfuse.RocfuseWarning, match=MESSAGES[name]):
                case.troubled_call()
        else:
            with pytest.raises(rocfuse.RocfuseError, match=MESSAGES[name]):
                ERRORS[key](case)
    if "csv" in case.given:
        Path("late.csv").write_text(case.given["csv"])
        result = json.loads(cli("roc", "late.csv", "--label", "label", "--json").out)
        assert result["scores"]["score"]["auc"] == expected["auc"]

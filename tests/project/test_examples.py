import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("script", "said"),
    [("paper_experiment.py", "| hypothyroid | test |"), ("thyroid.py", "0.722699")],
)
@pytest.mark.filterwarnings("ignore:At these costs the cheapest choice|These rows do not certify")
def test_an_example_prints_and_draws(script, said, data, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ROCFUSE_DATA", str(data))
    runpy.run_path(EXAMPLES / script)["main"](tmp_path / "figure.png")
    assert said in capsys.readouterr().out
    assert (tmp_path / "figure.png").stat().st_size > 10_000

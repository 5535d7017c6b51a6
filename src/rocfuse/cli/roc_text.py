"""The results of `rocfuse roc`, in words."""

from __future__ import annotations

from rocfuse.analysis.raw_curves import BestRanges
from rocfuse.common.documents import Document
from rocfuse.common.wording import counted, percent, printable

Titled = tuple[str, str, list[str], list[list[str]]]
"""A title, a caption, a header and rows."""


def tables(result: Document, ranges: BestRanges, partial: float | None) -> list[Titled]:
    rows = f"On all {counted(result['rows'], 'row')} ({result['positives']:,} positive):"
    found: list[Titled] = [("The scores", rows, *_score_rows(result["scores"], partial))]
    if tests := result["comparisons"]:
        cells = [[t["a"], t["b"], f"{float(t['z']):+.2f}", f"{t['p']:.3g}"] for t in tests]
        caption = "Paired DeLong tests, on the rows that have both scores (p is not corrected):"
        found.append(("Do the areas differ?", caption, ["a", "b", "z (a - b)", "p"], cells))
    if len(result["scores"]) > 1:
        by_fpr, by_slope = ranges.tables()
        found.append(("By budget", "The best score on these rows, by budget:", *by_fpr))
        found.append(("By costs", "The best score on these rows, by costs:", *by_slope))
    return found


def _score_rows(
    scores: dict[str, Document], partial: float | None
) -> tuple[list[str], list[list[str]]]:
    header = ["score", "suspicious", "AUC", "95% interval", "empty"]
    if partial is not None:
        header += [f"area to {percent(partial)}", "McClish"]
    rows = [
        [
            name,
            s["direction"],
            f"{s['auc']:.4f}",
            " to ".join(f"{end:.4f}" for end in s["auc_interval"] or []) or "-",
            f"{s['empty']:,}",
            *(f"{s[key]:.4f}" for key in ("partial_auc", "partial_auc_mcclish") if key in s),
        ]
        for name, s in scores.items()
    ]
    return header, rows


def point_text(chosen: Document) -> str:
    def rate(key: str) -> str:
        ends = " to ".join(map(percent, chosen[f"{key}_interval"] or []))
        return percent(chosen[key]) + (f" ({ends})" if ends else "")

    lines = [
        f"Alarm when: {printable(chosen['text'])}",
        f"On the rows that chose it: detects {rate('tpr')} at {rate('fpr')} false alarms.",
    ]
    if chosen["cost"] is not None:
        lines.append(f"That costs {chosen['cost']:.4g} a case.")
        lines += [
            f"Equally cheap: threshold {tie['threshold']}, "
            f"{percent(tie['tpr'])} at {percent(tie['fpr'])}."
            for tie in chosen["ties"][1:]
        ]
    return "\n".join([*lines, "No guarantee. For one, use: rocfuse fit"])

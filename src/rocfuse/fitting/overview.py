"""A combination beside its own detectors, for figures and reports."""

from dataclasses import dataclass

from rocfuse.curve.hull import joint_hull
from rocfuse.curve.sweep import Sweep, mean_detection
from rocfuse.estimators.alone import level_scores, level_sweep
from rocfuse.fitting.fitted import Fit


@dataclass(frozen=True, eq=False)
class Overview:
    fitting: Sweep
    held: Sweep | None
    """On the held-out rows, or out of fold."""
    singles: dict[str, Sweep]
    """Ordered and directed by the fitting rows, best first; measured on `rows`."""
    hull: Sweep
    rows: str
    held_rows: str

    @property
    def shown(self) -> Sweep:
        return self.held or self.fitting

    @property
    def shown_rows(self) -> str:
        return self.held_rows if self.held else self.rows


def overview(full: Fit, max_fpr: float) -> Overview:
    counts = full.fitting
    held = None if full.unseen is None else full.unseen.sweep()
    folded = full.sides.held is None
    if held and not (held.fp[-1] and held.tp[-1]):
        held = None
    totals = counts.level_totals(counts.mass)
    tables = list(map(level_scores, counts.encoding, totals))
    reach = min(1, max(2 * max_fpr, 1e-3))
    merits = [mean_detection(sweep, reach) for sweep in map(level_sweep, tables, totals)]
    measured = full.sides.held_levels(full.ranking) if held and not folded else totals
    order = sorted(range(len(tables)), key=lambda index: -merits[index])
    singles = {counts.encoding.names[n]: level_sweep(tables[n], measured[n]) for n in order}
    own_rows = "known probabilities" if full.sides.known else "fitting rows"
    return Overview(
        fitting=full.ranking.sweep(counts),
        held=held,
        singles=singles,
        hull=joint_hull(list(singles.values()))[0],
        rows="held-out rows" if held and not folded else own_rows,
        held_rows="out-of-fold scores" if folded else "held-out rows",
    )

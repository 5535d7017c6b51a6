"""A split's unseen side as a sample of all cases, for what goes beyond the rates in each class."""

from __future__ import annotations

import numpy as np

from rocfuse.certificate.traffic import Traffic
from rocfuse.certificate.uneven_rows import UnevenRows
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import RocfuseError, option
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import CHANCE
from rocfuse.curve.sweep import Sweep
from rocfuse.fitting.sides import Sides
from rocfuse.scorers.calibration import Calibration
from rocfuse.scorers.ranking import Ranking


def traffic_of(
    sides: Sides, unseen: PatternCounts, ranking: Ranking, prevalence: float | None
) -> Traffic:
    """The split may hold out more of one class, so its rows are no fair sample as they stand."""
    rng = seeded(sides.seed, "traffic", unseen.cases)
    if not all(unseen.totals):
        raise RocfuseError(
            "The held-out rows lack a class, so they are no sample of all cases. Make the rule for "
            f"another aim, then recalibrate it on ordinary rows with {option('max_alarm_rate')}."
        )
    if prevalence is None and sides.labelling.has("weight"):
        prevalence = sides.prevalence
    if prevalence is not None:
        return Traffic.of(unseen, None).mixed_as(np.array([1 - prevalence, prevalence, 0]), rng)
    left_out = None
    if sides.unlabelled is not None and not sides.labelling.has("time"):
        left_out = sides.unlabelled.scored(ranking).counts
    traffic = Traffic.of(unseen, left_out)
    if not sides.stratified:
        return traffic
    return traffic.mixed_as(np.array([*sides.totals, traffic.cases[2].sum()]), rng)


def uneven_rows(
    sides: Sides, unseen: PatternCounts, ranking: Ranking, fitting: Sweep
) -> UnevenRows:
    """The guesses come from the `fitting` sweep, and so owe nothing to the unseen rows."""
    mass = sides.exact.mass.sum(axis=1)
    if sides.stratified:
        mass = mass / (1 - np.array(sides.kept))
    calibration = Calibration.of(fitting, sides.exact.totals, float(mass[1] / mass.sum()))
    least_chance = 1 if sides.second_table else sides.exact.least_chance
    left_out = None
    if sides.unlabelled is not None:
        left_out = sides.unlabelled.scored(ranking).counts
        least_chance = min(least_chance, left_out.least_chance)
        if not sides.stratified and not sides.second_table:
            # They are not of the same time as the unseen rows, or not scored by the same models.
            left_out = left_out.entries(np.flatnonzero(left_out.tags[CHANCE] == 0))
    return UnevenRows.of(
        unseen,
        left_out,
        calibration=calibration,
        seed=sides.seed,
        kept=sides.kept,
        least_chance=least_chance,
    )

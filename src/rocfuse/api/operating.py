"""Choosing a curve's operating point for an aim."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rocfuse.api.point import Point
from rocfuse.certificate.aims import Aim
from rocfuse.certificate.thresholds import best_points, way_to
from rocfuse.common.errors import warn
from rocfuse.curve.hull import hull_points
from rocfuse.curve.sweep import SLACK
from rocfuse.rule.remarks import trivial

if TYPE_CHECKING:
    from rocfuse.api.curve import Curve


def best_point(curve: Curve, aim: Aim, randomize: bool) -> Point:
    aim.check_randomize(randomize)
    tied = best_points(curve._sweep, aim).tolist()
    point = Point(curve, {tied[0]: 1.0}, aim, tied)
    if randomize and (mix := _on_hull(curve, aim)):
        gain = mix.tpr - point.tpr if aim.max_fpr is not None else point.fpr - mix.fpr
        point = mix if gain > SLACK else point  # no coin is tossed for nothing
    if aim.max_fpr != 0:
        warn_if_trivial(aim, point.fpr, point.tpr, randomize)
    return point


def _on_hull(curve: Curve, aim: Aim) -> Point | None:
    corners = hull_points(curve._sweep.fp, curve._sweep.tp)
    hull = curve._sweep.only(corners)
    if aim.max_fpr is not None:
        before = hull.last_within(aim.max_fpr)
        share = way_to(hull.fpr, before, aim.max_fpr)
    else:
        assert aim.min_tpr is not None
        before = max(hull.first_reaching(aim.min_tpr) - 1, 0)
        share = way_to(hull.tpr, before, aim.min_tpr)
    if share in (0, 1):
        return None
    return Point(curve, {int(corners[before]): 1 - share, int(corners[before + 1]): share}, aim)


def warn_if_trivial(aim: Aim, fpr: float, tpr: float, randomized: bool) -> None:
    if useless := trivial(aim, fpr, tpr, randomized):
        warn(useless)

"""Certificates from new rows: for a rule as it stands, or for a new threshold on its ranking."""

import math
from dataclasses import replace

import numpy as np

from rocfuse.certificate.aim import Aim
from rocfuse.certificate.aims import aim_from
from rocfuse.certificate.bounds import Rates, cases_needed
from rocfuse.certificate.certificate import (
    Certificate,
    assumptions,
    assumptions_of_chances,
    certificate_for,
)
from rocfuse.certificate.evidence import Evidence, check_counted, check_rows_stand_alone
from rocfuse.certificate.held_out import HeldOut
from rocfuse.certificate.thresholds import Cut
from rocfuse.certificate.uneven import Uneven
from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import quoted
from rocfuse.counts.split import split_by_coins
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.detector import report
from rocfuse.ingest.labels import check_both_classes
from rocfuse.ingest.new_rows import check_groups_known
from rocfuse.monitoring.drift import only_called
from rocfuse.monitoring.new_evidence import NewRows
from rocfuse.rule.carrying_on import carrying_on
from rocfuse.rule.decision import Decision
from rocfuse.rule.pricing import Pricing, plan_text
from rocfuse.rule.profile import Profile
from rocfuse.rule.record import Record, notes_on
from rocfuse.rule.text import logic_text, threshold_text
from rocfuse.rule.workload import Workload
from rocfuse.scorers.scored import sweep_of

CHOOSING = 0.5  # of the labelled rows, for an aim whose threshold other rows must choose


def certified_on(new: NewRows, confidence: float) -> Record:
    record = new.record
    confidence = check_share("confidence", confidence, ends=False)
    _check_usable(new)
    new.warn_if_reused()
    notes = (*record.passing_over, *_check_labels(new, record.decision, strict=False))
    rates = new.rates(toss_coins=True, prevalence=record.aim.prevalence if record.aim else None)
    bounds = replace(certificate_for(rates, confidence), assumes=_assumptions(new))
    if not record.needs_labels:
        check_rows_stand_alone(new.grouped)
        most = rates.alarm_rate_bounds(confidence)[1]
        bounds = replace(bounds, alarm_rate_upper=most, cases=rates.cases)
    if missed := _missed_aim(record.aim, rates, bounds):
        warn(missed)
        notes += (missed,)
    if record.decision.randomized:
        rates = new.rates()
    cut = Cut(None, 0, fpr=rates.fpr, tpr=rates.tpr, certificate=bounds)
    if record.pricing is not None:
        record = _priced_on(new)
    return _measured(record, new, cut, measured_on="new", notes=notes)


def recalibrated(new: NewRows, confidence: float | None, randomize: bool | None) -> Record:
    """For the aim of `new.record`. By default it tosses coins if the rule did, and the aim can."""
    record = new.record
    ranking = record.decision.ranking
    assert record.aim is not None
    if randomize is None:
        randomize = record.decision.randomized and record.aim.can_randomize
    record.aim.check_randomize(randomize)
    _check_usable(new)
    if partly := only_called(record, new.every):
        raise RocfuseError(
            f"These rows have {quoted(ranking.encoding.names[partly[0]])} only where the cascade "
            "called it, and another threshold would call it elsewhere. Call every detector on the "
            "rows for recalibrating, or certify the cascade on these as it stands."
        )
    notes = (*record.passing_over, *_check_labels(new, record.decision, strict=True))
    aim = record.aim
    if new.known is not None and all(new.known.counts.totals):
        aim = aim.at(new.known.counts.prevalence)
    elif aim.prevalence is not None:
        warn(
            f"These rows lack labels, so they count as they come, whatever {option('prevalence')}."
        )
        aim = replace(aim, prevalence=None)
    if confidence is None:
        cut = _measured_cut(new, aim, randomize)
    else:
        confidence = check_share("confidence", confidence, ends=False)
        cut = aim.certified_cut(_evidence(new, aim), confidence, randomize)
    decision = Decision.at(ranking, cut)
    if notes == record.passing_over:
        notes += _check_labels(new, decision, strict=True)
    record = replace(
        record,
        decision=decision,
        aim=aim,
        profile=_profile(new, decision),
        certificate=cut.certificate,
    )
    if ranking.carries_on:
        cases = new.cases()
        record = carrying_on(record, cases, cases, unseen=True)
    if record.pricing is None:
        record = replace(record, text=logic_text(decision) or threshold_text(decision))
    else:
        record = _priced_on(new.under(record))
    notes += tuple(notes_on(aim, cut, decision.randomized, record.text))
    return _measured(record, new, cut, measured_on="recalibration", notes=notes)


def retargeted(record: Record, prevalence: float | None, **options: float | None) -> Record:
    """With the aim that the options ask for, or else its own."""
    if not record.decision.ranking.scorer.has_ratios:
        raise RocfuseError(
            "This rule keeps only its own conditions, and no ranking on which to move a threshold. "
            "Make it again from the new rows, or certify it on them as it stands."
        )
    if record.aim and all(value is None for value in options.values()):
        options |= record.aim.options()
        own = options.pop("prevalence", None)
        prevalence = own if prevalence is None else prevalence
    decision = replace(record.decision, ranking=record.decision.ranking.without_credit())
    return replace(record, aim=aim_from(prevalence, **options), decision=decision)


def _priced_on(new: NewRows) -> Record:
    record = new.record
    prevalence = record.aim.prevalence if record.aim else None
    pricing = Pricing.of(record.decision.ranking, new.every, prevalence=prevalence, rows="new")
    return replace(record, pricing=pricing, text=plan_text(record.decision, pricing))


def _check_labels(new: NewRows, decision: Decision, *, strict: bool) -> tuple[str, ...]:
    """Refuses chances that cannot be right, and with `strict`, labels that follow the alarms.

    Any other doubt is a warning, and a note to keep.
    """
    unfair = new.unfair_labels(decision)
    if unfair is None:
        return ()
    if new.uneven:
        raise RocfuseError(unfair)
    if strict and new.record.needs_labels and new.every is not new.known:
        raise RocfuseError(f"{unfair} If it is only that, leave out the unlabelled rows.")
    warn(unfair)
    return (unfair,)


def _check_usable(new: NewRows) -> None:
    report(new.every.unseen, strict=False)
    if not new.size:
        raise RocfuseError("There are no rows. Pass some that did not shape the rule.")
    if new.record.needs_labels:
        check_both_classes(*(new.known.counts.totals if new.known else (0, 0)))
    if new.known is not None:
        check_groups_known(new.record.labelling, new.known)
    if overlap := new.fitting_overlap():
        raise RocfuseError(overlap)


def _assumptions(new: NewRows) -> str:
    if new.known is None or not new.uneven:
        return assumptions(grouped=new.known is not None and new.known.grouped)
    least = min(cases.least_chance for cases in (new.known.counts, new.left_out) if cases)
    return assumptions_of_chances(least, timed=False, exact=True)


def _missed_aim(aim: Aim | None, rates: Rates, bounds: Certificate) -> str | None:
    promise = aim and aim.promise(rates, bounds.confidence)
    if aim is None or not promise or promise.kept or aim.budget == 0:
        return None
    message = f"These rows do not certify {promise.shortfall}."
    if promise.broken:
        message += " They show that the rule misses it: recalibrate the rule, or fit a new one."
    if aim.budget and bounds.negatives < (needed := cases_needed(aim.budget, bounds.confidence)):
        message += f" Their {bounds.negatives:,} negatives are too few: any rule needs {needed:,}."
    return message


def _measured_cut(new: NewRows, aim: Aim, randomize: bool) -> Cut:
    known = new.known
    if (
        known
        and all(known.counts.totals)
        and (aim.needs_labels or aim.prevalence or known is new.every)
    ):
        return aim.measured_cut(known.independent(new.record.seed).sweep(), randomize)
    assert aim.alarm_budget is not None
    cut = new.traffic.measured_cut(aim.alarm_budget)
    if known is None:
        return cut
    alarms = Decision.at(new.record.decision.ranking, cut).probability_of(known.scores)
    return cut.with_rates(known.counts.rates(alarms))


def _evidence(new: NewRows, aim: Aim) -> Evidence:
    seed = new.record.seed
    traffic = new.fair_sample
    if not aim.needs_labels:
        check_rows_stand_alone(new.grouped)
    if new.known is None:
        nothing = Sweep.of_masses(*np.zeros((3, 0), int))
        return HeldOut(sweep=nothing, traffic=traffic, seed=seed)
    if not new.uneven:
        check_counted(new.known.counts.evenly_weighted)
    choosing = cases = new.known.counts if new.uneven else new.known.independent(seed).counts
    kept = 1.0
    if aim.chooses_first:
        kept -= CHOOSING
        choosing, cases = split_by_coins(cases, (kept, kept), seed)
        check_both_classes(*choosing.totals, "The half of the rows that chooses the threshold")
    if new.uneven:
        negatives, positives = choosing.worth.astype(int).tolist()
        return Uneven(
            rows=new.uneven_rows(cases, kept),
            worth=(negatives, positives),
            choosing=lambda: sweep_of(choosing),
        )
    return HeldOut(
        sweep=sweep_of(cases),
        fitting=lambda: sweep_of(choosing),
        traffic=traffic,
        grouped=new.known.grouped,
        adding="Label",
        seed=seed,
    )


def _profile(new: NewRows, decision: Decision) -> Profile:
    """Later rows are to be set against these, and no longer against the first."""
    old = new.record.profile
    profile = Profile.of(decision, new.every)
    prints = None if new.known is None else new.known.fingerprints
    return replace(
        profile,
        calibration=old.calibration if new.uneven else profile.calibration or old.calibration,
        fitting_rows=old.fitting_rows,
        threshold_rows=None if prints is None else prints.if_telling(),
    )


def _measured(
    record: Record, new: NewRows, cut: Cut, *, measured_on: str, notes: tuple[str, ...]
) -> Record:
    """The record with all that it says of some rows taken from these."""
    per_row = new.rates_per_row(record.decision)
    prevalence = record.aim.prevalence if record.aim else None
    if prevalence is None:
        cut = replace(cut, alarm_rate=new.alarm_rate(record.decision, weighted=True))
        prevalence = math.nan if new.known is None else new.known.counts.prevalence
    workload = Workload.of(cut.with_rates(per_row), prevalence)
    if record.workload is not None:
        workload = replace(workload, daily_volume=record.workload.daily_volume)
    return replace(
        record,
        fpr=cut.fpr,
        tpr=cut.tpr,
        measured_on=measured_on,
        certificate=cut.certificate,
        per_row=per_row,
        workload=workload,
        notes=notes,
    )

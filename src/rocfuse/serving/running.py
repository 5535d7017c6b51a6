"""A rule that calls the user's detectors itself, and only as far as it must."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_choice
from rocfuse.common.wording import listed, quoted
from rocfuse.encoding.detector import report
from rocfuse.reading.cells import read_values
from rocfuse.reading.frames import is_one_value, memory_table
from rocfuse.rule.decision import Decision
from rocfuse.serving.predicting import ON_MISSING, no_answer

Caught: TypeAlias = type[Exception] | tuple[type[Exception], ...]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one case. Made by `Rule.run`.

    Attributes:
        alarm: The verdict.
        called: The detectors that were called, in order.
        price: The sum of their prices; 0 unless the rule is a cascade.
        answers: What each said, to log for `Rule.check` or to pass to `Rule.explain`.
        failed: Those that gave no answer, where the rule expects one.
        errors: The exception of each whose failure was caught.
    """

    alarm: bool
    called: list[str]
    price: float
    answers: dict[str, Any]
    failed: list[str]
    errors: dict[str, Exception]


class Run:
    """One case. `pending` names the detectors to call next, and `take` notes what each said."""

    def __init__(
        self, decision: Decision, detectors: Mapping[str, Any], on_missing: str, catch: Caught
    ) -> None:
        check_choice("on_missing", on_missing, ON_MISSING)
        self._decision = decision
        self._ranking = decision.ranking
        self._encoding = decision.ranking.encoding
        self._functions = _functions(detectors, self._encoding.names)
        self._on_missing = on_missing
        self._catch = _checked(catch)
        self._levels = np.array([[detector.missing_level] for detector in self._encoding])
        self._limits = self._ranking.limits(self._levels)  # lazy: each reads the levels so far
        self._answers: dict[str, Any] = {}
        self._failed: list[str] = []
        self._errors: dict[str, Exception] = {}
        self._score: Array | None = None

    def call(self) -> Outcome:
        for stage in self._ranking.stages:
            for index in stage:
                try:
                    answer = self._functions[index]()
                except self._catch as error:
                    answer = error
                if inspect.isawaitable(answer):
                    getattr(answer, "close", bool)()
                    raise RocfuseError(
                        f"Detector {quoted(self._encoding.names[index])} is a coroutine. Use "
                        "`await rule.run_async(...)`."
                    )
                self._take(index, answer)
                if self._forced:
                    return self._outcome()
            if self._settled():
                break
        return self._outcome()

    async def call_async(self) -> Outcome:
        """The detectors of one stage run at once."""
        for stage in self._ranking.stages:
            tasks = [asyncio.ensure_future(self._awaited(index)) for index in stage]
            try:
                answers = await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
            for index, answer in zip(stage, answers, strict=True):
                self._take(index, answer)
            if self._forced or self._settled():
                break
        return self._outcome()

    async def _awaited(self, index: int) -> Any:
        try:
            answer: Awaitable[Any] | Any = self._functions[index]()
            return await answer if inspect.isawaitable(answer) else answer
        except self._catch as error:
            return error

    def _take(self, index: int, answer: Any) -> None:
        detector = self._encoding.detectors[index]
        name = detector.name
        if isinstance(answer, self._catch):
            self._errors[name] = answer
            answer = None
        if not is_one_value(answer):
            raise RocfuseError(
                f"Detector {quoted(name)} gave a {type(answer).__name__}. It must give one number, "
                "word or Boolean, or None for no answer."
            )
        self._answers[name] = answer
        column = read_values(memory_table({name: [answer]}).head([name]), name)
        self._levels[index] = detector.encode(column)
        strangers = detector.strangers(column)
        del strangers[None]  # the outcome lists it
        report({name: strangers}, strict=False)
        if name in self._errors or self._ranking.failed(index, self._levels[index])[0]:
            self._failed.append(name)
            if self._on_missing == "raise":
                raise no_answer(name, "this case") from self._errors.get(name)

    @property
    def _forced(self) -> bool:
        return bool(self._failed) and self._on_missing == "alarm"

    def _settled(self) -> bool:
        limits = next(self._limits, None)
        if limits is None:
            self._score = self._ranking.score(self._levels)
        elif self._ranking.settles(*limits)[0]:
            self._score = limits[0]
        return self._score is not None

    def _outcome(self) -> Outcome:
        chance = 1.0 if self._score is None else self._decision.probability_of(self._score)[0]
        prices = dict(zip(self._encoding.names, self._ranking.prices, strict=True))
        return Outcome(
            alarm=bool(chance == 1 or (chance > 0 and np.random.default_rng().random() < chance)),
            called=list(self._answers),
            price=float(sum(prices[name] for name in self._answers)),
            answers=self._answers,
            failed=self._failed,
            errors=self._errors,
        )


def _functions(detectors: Mapping[str, Any], names: list[str]) -> list[Callable[[], Any]]:
    """All are checked before any is called, so that a slip costs nothing."""
    if not isinstance(detectors, Mapping):
        raise RocfuseError("Pass a dict from each detector's name to a function of no arguments.")
    if absent := [name for name in names if name not in detectors]:
        raise RocfuseError(
            f"There is no function for {listed(map(quoted, absent))}. Give one for each of "
            "rule.detectors: any of them may be needed."
        )
    if odd := [name for name in names if not callable(detectors[name])]:
        raise RocfuseError(
            f"{quoted(odd[0])} needs a function of no arguments, such as `lambda: judge(case)`. "
            "For answers that you have already, use predict."
        )
    return [detectors[name] for name in names]


def _checked(catch: object) -> tuple[type[Exception], ...]:
    kinds = tuple(catch) if isinstance(catch, tuple | list) else (catch,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise RocfuseError("catch= takes a kind of exception, such as TimeoutError, or a tuple.")
    return kinds

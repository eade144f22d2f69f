"""Figures with their 95% intervals."""

import math
import random
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

_Z, _RESAMPLES = 1.959964, 2000


class Figure(BaseModel):
    """A rate has the `count` of its `n` cases. The ends are None where there are too few cases."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    count: int | None = None


def rate(outcomes: Sequence[bool]) -> Figure:
    """With Wilson's interval, which stays honest at none and at all."""
    n, count = len(outcomes), sum(outcomes)
    if not n:
        return Figure(count=0)
    middle = (count + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4) / (n + _Z**2)
    return Figure(value=count / n, low=_tidy(middle - half), high=_tidy(middle + half), n=n, count=count)


def mean(values: Sequence[float]) -> Figure:
    """With a seeded bootstrap's interval: costs and times are skewed."""
    if len(values) < 2:
        return Figure(value=values[0] if values else None, n=len(values))
    dice = random.Random(0)
    means = sorted(fmean(dice.choices(values, k=len(values))) for _ in range(_RESAMPLES))
    tail = _RESAMPLES // 40
    return Figure(value=_tidy(fmean(values)), low=_tidy(means[tail]), high=_tidy(means[-tail - 1]), n=len(values))


def mean_count(counts: Sequence[int]) -> Figure:
    """At least as wide as a Poisson count's score interval: a bootstrap of nothing but zeros has no width."""
    figure, total = mean(counts), sum(counts)
    if figure.low is None or figure.high is None:
        return figure
    middle, half = (total + _Z**2 / 2) / figure.n, _Z * math.sqrt(total + _Z**2 / 4) / figure.n
    ends = {"low": _tidy(min(figure.low, middle - half)), "high": _tidy(max(figure.high, middle + half))}
    return figure.model_copy(update=ends)


def chance_of_split(one: int, other: int) -> float:
    """The sign test: how often a fair coin would part the cases on which two runs differ at least this unevenly."""
    tail = sum(math.comb(one + other, k) for k in range(min(one, other) + 1))
    return min(1.0, 2 * tail / (1 << (one + other)))


def _tidy(value: float) -> float:
    return round(value, 6) + 0.0

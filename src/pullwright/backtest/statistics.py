"""Rates and means with their 95% confidence intervals."""

import math
import random
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

# 95% of a normal distribution lies within this many standard deviations of its mean.
_Z = 1.959964
_RESAMPLES = 2000


class Figure(BaseModel):
    """A rate or a mean over `n` cases, with its 95% interval from `low` to `high`.

    A rate also has the `count` of cases that it counts. `low` and `high` are None where there are too few cases.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    count: int | None = None


def rate(outcomes: Sequence[bool]) -> Figure:
    """Return the share of true outcomes, with Wilson's interval, which stays sound at 0% and at 100%."""
    n, count = len(outcomes), sum(outcomes)
    if not n:
        return Figure(count=0)
    middle = (count + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4) / (n + _Z**2)
    return Figure(value=count / n, low=_tidy(middle - half), high=_tidy(middle + half), n=n, count=count)


def mean(values: Sequence[float]) -> Figure:
    """Return the mean, with an interval from a seeded bootstrap, since costs and times are skewed."""
    if len(values) < 2:
        return Figure(value=values[0] if values else None, n=len(values))
    dice = random.Random(0)
    means = sorted(fmean(dice.choices(values, k=len(values))) for _ in range(_RESAMPLES))
    tail = _RESAMPLES // 40  # 2.5% at either end.
    return Figure(value=_tidy(fmean(values)), low=_tidy(means[tail]), high=_tidy(means[-tail - 1]), n=len(values))


def mean_count(counts: Sequence[int]) -> Figure:
    """Return the mean of counts, with an interval at least as wide as a Poisson count's score interval.

    A bootstrap of nothing but zeros would have no width.
    """
    figure, total = mean(counts), sum(counts)
    if figure.low is None or figure.high is None:
        return figure
    middle, half = (total + _Z**2 / 2) / figure.n, _Z * math.sqrt(total + _Z**2 / 4) / figure.n
    ends = {"low": _tidy(min(figure.low, middle - half)), "high": _tidy(max(figure.high, middle + half))}
    return figure.model_copy(update=ends)


def chance_of_split(only_first: int, only_second: int) -> float:
    """Return the p-value of the sign test.

    That is how often a fair coin would divide the cases on which two runs differ at least this unevenly.
    """
    tail = sum(math.comb(only_first + only_second, k) for k in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * tail / (1 << (only_first + only_second)))


def _tidy(value: float) -> float:
    """Round to six places. Adding zero turns -0.0 into 0.0."""
    return round(value, 6) + 0.0

"""Plans a review: which checks run, and which slices of the change are read. Nothing here does I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import FileChange
from pullwright.domain.text import count
from pullwright.git.change import Change
from pullwright.review.find.listing import Detail, DiffSection, section_of
from pullwright.review.find.slices import cut_into_slices, first_part, paths_of, size_of
from pullwright.review.result import FileCoverage, NoModel
from pullwright.review.triage import by_risk, risk_of
from pullwright.review.work import JUDGE, SCAN, TESTS, VERIFY, Done, Ending, Reason, Shortfall, WorkItem, WorkKind

# A model attends less well to a longer slice, but each further slice is paid for with a reply of its own.
_USUAL_SLICE_BYTES = 120_000
_LARGEST_SLICE_BYTES = 300_000
# What is given up as money runs short, in order. After the last step, whole files go unread.
_DETAIL_STEPS = (
    (Detail(), _USUAL_SLICE_BYTES),
    (Detail(context_lines=1), _USUAL_SLICE_BYTES),
    (Detail(context_lines=1, removed_lines=20), _USUAL_SLICE_BYTES),
    (Detail(context_lines=1, removed_lines=20), _LARGEST_SLICE_BYTES),
    (Detail(context_lines=0, removed_lines=4), _LARGEST_SLICE_BYTES),
)
# The room for what comes with each slice: rules, the description, the other files' names and uses of changed names.
_LEAST_BACKGROUND_BYTES = 8000
_MOST_BACKGROUND_BYTES = 48_000
_SMALLEST_PART_BYTES = 4000
_MOST_FILES_WITHOUT_HUNKS = 100


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """What the budget and the model's window allow the find stage, in bytes of input.

    `request_cost` is what one request costs beside its briefing: the instructions and the reply. `largest_briefing`
    is the most that one request can hold. `for_functions` may be spent on showing edits within their functions.
    """

    total: int
    request_cost: int
    largest_briefing: int
    for_functions: int
    limited_by: Reason = Reason.BUDGET


@dataclass(frozen=True, kw_only=True)
class Slice:
    """Related files that are read in one request.

    `background_bytes` is the room for what is sent with them, such as rules and the change's description.
    """

    work: WorkItem
    sections: tuple[DiffSection, ...]
    background_bytes: int


@dataclass(frozen=True, kw_only=True)
class ReviewPlan:
    """All the work of a review. `given_up` is the reading that is known from the start not to happen."""

    checks: tuple[WorkItem, ...]
    slices: tuple[Slice, ...] = ()
    given_up: tuple[Shortfall, ...] = ()
    detail: Detail = field(default_factory=Detail)

    @property
    def items(self) -> tuple[WorkItem, ...]:
        """Every work item of the plan, in the order in which shortfalls are reported."""
        reading = (*(slice.work for slice in self.slices), *(shortfall.work for shortfall in self.given_up))
        return (*self.checks, *reading, *((VERIFY, JUDGE) if self.slices else ()))

    @property
    def sections(self) -> list[DiffSection]:
        """All that is to be read, with the product's code before its tests and docs."""
        sections = [section for slice in self.slices for section in slice.sections]
        return sorted(sections, key=lambda section: -risk_of(section.path))

    def shortfalls(self, endings: Iterable[Ending]) -> tuple[Shortfall, ...]:
        """Return the shortfalls in the plan's order. An item for which no stage has reported an ending is one too."""
        ended = [*self.given_up, *endings]
        done = {ending.work for ending in ended if isinstance(ending, Done)}
        shortfalls = []
        for work in self.items:
            own = [ending for ending in ended if isinstance(ending, Shortfall) and ending.work == work]
            shortfalls += own if own or work in done else [_not_reached(work)]
        return tuple(dict.fromkeys(shortfalls))


def plan_checks(change: Change, config: Config, suites: Sequence[str]) -> tuple[WorkItem, ...]:
    """List the work that needs no model. It can start before the rest is planned.

    Beside the `suites`, by name, there is an item for the changed code that none of them runs.
    """
    if not change.files:
        return ()
    linters = (WorkItem(kind=WorkKind.LINTER, name=command) for command in dict.fromkeys(config.linters))
    tests = (*(WorkItem(kind=WorkKind.TESTS, name=name) for name in suites), TESTS) if config.tests.enabled else ()
    return (SCAN, *tests, *linters)


def plan_review(
    config: Config,
    *,
    checks: tuple[WorkItem, ...],
    coverage: Iterable[FileCoverage],
    to_read: Sequence[FileChange],
    with_functions: Mapping[str, DiffSection],
    capacity: Capacity | NoModel,
) -> ReviewPlan:
    """Plan all the work of a review: the checks, the slices to read, and the reading that must be given up.

    `with_functions` holds fuller listings of some files, which are used if the budget allows.
    """
    given_up = [_unreadable(file) for file in coverage if file.counts and not file.reviewed]
    plan = ReviewPlan(checks=checks, given_up=tuple(given_up))
    if not to_read:
        return plan
    if isinstance(capacity, NoModel):
        reason = Reason.RECHECK_ONLY if capacity.is_recheck else Reason.NO_MODEL
        unread = _given_up([file.path for file in to_read], reason, capacity.cause, capacity.remedy)
        return replace(plan, given_up=(*given_up, unread))

    ranked = by_risk([file for file in to_read if file.hunks])
    over_limit = [file.path for file in ranked[config.max_files :]]
    if over_limit:
        message = f"{count(len(over_limit), 'file')} went unread, past the limit of {config.max_files}"
        given_up.append(_given_up(over_limit, Reason.MAX_FILES, message, "Raise `max_files` in the config."))
    # Renames and mode changes have no lines to read, but some are shown, as they can break what refers to them.
    without_hunks = by_risk([file for file in to_read if not file.hunks])
    files = [*ranked[: config.max_files], *without_hunks[:_MOST_FILES_WITHOUT_HUNKS]]
    detail, groups, unaffordable = _fit(files, with_functions, capacity)
    if unaffordable:
        message = f"{count(len(unaffordable), 'file')} could not be read within the budget"
        given_up.append(_given_up(unaffordable, capacity.limited_by, message))
    return replace(plan, slices=_slices(groups, files, capacity), given_up=tuple(given_up), detail=detail)


def _fit(
    files: Sequence[FileChange], with_functions: Mapping[str, DiffSection], capacity: Capacity
) -> tuple[Detail, list[list[DiffSection]], list[str]]:
    """Find the fullest listing that the budget covers. Return its detail, its slices and the files left unread."""
    for detail, slice_bytes in _DETAIL_STEPS:
        sections = [section_of(file, detail) for file in files]
        limit = min(slice_bytes, capacity.largest_briefing - _least_background(capacity))
        groups = cut_into_slices(sections, limit)
        if (spare := capacity.total - _cost(groups, capacity)) < 0:
            continue
        if detail == Detail():
            wider = cut_into_slices(_widened(sections, with_functions, min(spare, capacity.for_functions)), limit)
            groups = wider if _cost(wider, capacity) <= capacity.total else groups
        return detail, groups, []
    # Even the barest listing costs too much. Keep the riskiest files, in 5% less room each time, until they fit.
    room = capacity.total - capacity.request_cost - _least_background(capacity)
    while True:
        chosen = _riskiest_that_fit(sections, room)
        groups = cut_into_slices(chosen, limit)
        if not chosen or _cost(groups, capacity) <= capacity.total:
            whole = set(chosen)
            return detail, groups, [section.path for section in sections if section not in whole]
        room = size_of(chosen) * 19 // 20


def _riskiest_that_fit(sections: Sequence[DiffSection], room: int) -> list[DiffSection]:
    """Take sections in order while they fit, and then the start of the first that does not."""
    chosen: list[DiffSection] = []
    for section in sections:
        if section.size > room:
            part = first_part(section, room) if room >= _SMALLEST_PART_BYTES else None
            return [*chosen, part] if part and part.size <= room else chosen
        chosen.append(section)
        room -= section.size
    return chosen


def _widened(
    sections: Sequence[DiffSection], with_functions: Mapping[str, DiffSection], room: int
) -> list[DiffSection]:
    """Swap each section for its fuller listing, with whole functions, as long as the extra bytes fit in `room`."""
    widened = []
    for section in sections:
        wide = with_functions.get(section.path, section)
        extra_bytes = wide.size - section.size
        if extra_bytes <= room:
            room -= extra_bytes
            widened.append(wide)
        else:
            widened.append(section)
    return widened


def _least_background(capacity: Capacity) -> int:
    """Return the bytes of background that every slice gets, however tight the budget is."""
    return min(_LEAST_BACKGROUND_BYTES, capacity.largest_briefing // 4, capacity.total // 10)


def _cost(groups: Sequence[Sequence[DiffSection]], capacity: Capacity) -> int:
    """Return what reading these slices costs at least, in bytes of input."""
    return sum(size_of(group) + capacity.request_cost + _least_background(capacity) for group in groups)


def _slices(
    groups: Sequence[Sequence[DiffSection]], ranked: Sequence[FileChange], capacity: Capacity
) -> tuple[Slice, ...]:
    """Order the slices by their riskiest file, and share half of the spare money among their backgrounds."""
    rank = {file.path: index for index, file in enumerate(ranked)}
    least = _least_background(capacity)
    affordable = least + (capacity.total - _cost(groups, capacity)) // max(1, 2 * len(groups))
    riskiest_first = sorted(groups, key=lambda group: min(rank[path] for path in paths_of(group)))
    slices = []
    for number, group in enumerate(riskiest_first, 1):
        room = min(affordable, _MOST_BACKGROUND_BYTES, capacity.largest_briefing - size_of(group))
        work = WorkItem(kind=WorkKind.READ, name=f"slice {number}", paths=paths_of(group))
        slices.append(Slice(work=work, sections=tuple(group), background_bytes=max(least, room)))
    return tuple(slices)


def _given_up(paths: Sequence[str], reason: Reason, message: str, remedy: str = "") -> Shortfall:
    """Return the shortfall for files that the plan leaves unread."""
    work = WorkItem(kind=WorkKind.READ, name=reason, paths=tuple(paths))
    return Shortfall(work=work, reason=reason, message=message, remedy=remedy, paths=work.paths)


def _unreadable(file: FileCoverage) -> Shortfall:
    remedy = "If it needs no review, add it to `ignore_paths`."
    return _given_up([file.path], Reason.UNREADABLE_FILE, "A changed file cannot be read", remedy)


def _not_reached(work: WorkItem) -> Shortfall:
    message = f"The review ended before its `{work.kind}` step"
    remedy = "Mend what stopped the steps before it."
    return Shortfall(work=work, reason=Reason.NOT_REACHED, message=message, remedy=remedy, paths=work.paths)

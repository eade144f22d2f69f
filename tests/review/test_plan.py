"""Planning, and what follows from how the planned work ends. These need no repository and no model."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import Blob, FileChange, Hunk
from pullwright.llm.tool_use.paging import Pager, ReadMore, page_size
from pullwright.review.answers import Grade, Suspicion
from pullwright.review.conclude.coverage import covered
from pullwright.review.find.slices import size_of
from pullwright.review.gate import decide_gate
from pullwright.review.plan import Capacity, plan_review
from pullwright.review.result import FileCoverage, NoModel
from pullwright.review.verify.grades import apply_grades
from pullwright.review.work import SCAN, TESTS, Done, Reason, Shortfall, WorkItem, WorkKind
from support.model_server import claim, suspicion

BLOB = Blob("100644", "1" * 40)
PATHS = ["src/auth.py", "src/cart.py", "src/tax.go", "ci.yml", "tests/test_cart.py", "ShopTests/A.cs", "README.md"]
CHECKS = (SCAN, TESTS, WorkItem(kind=WorkKind.LINTER, name="lint"))


def edited(path, *, added, removed=0, width=40):
    around = [f" {'c' * width}"] * 3
    lines = [
        *around,
        *[f"-{'r' * width}"] * removed,
        *(f"+{path}:{n}:".ljust(width, "a") for n in range(added)),
        *around,
    ]
    return FileChange(
        path=path,
        old_path=path,
        old=BLOB,
        new=BLOB,
        hunks=(Hunk(old_start=1, new_start=1, heading="", lines=tuple(lines)),),
    )


def planned(files, capacity, config=None):
    coverage = [FileCoverage(path=file.path, status=file.status, reviewed=True) for file in files]
    return plan_review(
        config or Config(), checks=CHECKS, coverage=coverage, to_read=files, with_functions={}, capacity=capacity
    )


def room_for(total):
    return Capacity(total=total, request_cost=1000, largest_briefing=100_000, for_functions=0)


sizes = st.fixed_dictionaries(
    {"added": st.integers(0, 300), "removed": st.integers(0, 80), "width": st.sampled_from([10, 40, 400])}
)
changes = st.dictionaries(st.sampled_from(PATHS), sizes, min_size=1).map(
    lambda files: [edited(path, **size) for path, size in files.items()]
)
capacities = st.builds(
    Capacity,
    total=st.integers(0, 30_000) | st.integers(30_000, 600_000),
    request_cost=st.integers(0, 20_000),
    largest_briefing=st.integers(800, 400_000),
    for_functions=st.just(0),
)
configs = st.fixed_dictionaries(
    {
        "max_files": st.integers(1, 9),
        "gate": st.fixed_dictionaries({"required": st.booleans()}),
        "tests": st.fixed_dictionaries({"command": st.sampled_from([None, "make test"])}),
    }
).map(Config.model_validate)


@settings(max_examples=150)
@given(changes, capacities, configs)
def test_every_added_line_is_planned_once_or_its_file_is_a_shortfall(files, capacity, config):
    plan = planned(files, capacity, config)

    text = "\n".join(map(str, plan.sections))
    unread = {path for shortfall in plan.given_up for path in shortfall.paths}
    for file in files:
        numbers = sorted(map(int, re.findall(rf"\+\|{file.path}:(\d+):", text)))
        assert numbers == list(range(len(numbers)))
        assert len(numbers) == len(list(file.rows("+"))) or file.path in unread
    cost = sum(size_of(slice.sections) + slice.background_bytes + capacity.request_cost for slice in plan.slices)
    assert cost <= capacity.total
    assert all(size_of(slice.sections) + slice.background_bytes <= capacity.largest_briefing for slice in plan.slices)
    assert len(set(plan.items)) == len(plan.items)


@settings(max_examples=300)
@given(changes, capacities | st.builds(NoModel, cause=st.just("None"), is_recheck=st.booleans()), configs, st.data())
def test_every_item_ends_as_done_or_short_and_no_required_shortfall_passes(files, capacity, config, data):
    plan = planned(files, capacity, config)
    # These two are never required, and have tests of their own.
    failures = st.sampled_from(sorted(set(Reason) - {Reason.NO_MODEL, Reason.UNRELATED_NOT_LOADED}))
    # A stage may say that an item is done, that it fell short, or nothing at all. Most runs have one fault at most.
    faults = data.draw(st.dictionaries(st.sampled_from(plan.items), st.none() | failures, max_size=2))
    endings = [Done(work) for work in plan.items if work not in faults]
    endings += [
        Shortfall(work=work, reason=reason, message="", paths=work.paths) for work, reason in faults.items() if reason
    ]

    shortfalls = plan.shortfalls(endings)
    decision = decide_gate(config, findings=[], shortfalls=shortfalls, score=None, has_model=data.draw(st.booleans()))

    short = {shortfall.work for shortfall in shortfalls}
    assert short == set(faults) | {shortfall.work for shortfall in plan.given_up}
    assert (decision.gate == "pass") == (not decision.required)
    by_a_model = [one for one in shortfalls if one.work.kind in (WorkKind.READ, WorkKind.VERIFY, WorkKind.JUDGE)]
    if any(one.reason is not Reason.NO_MODEL for one in by_a_model) or (TESTS in short and config.tests.command):
        assert decision.gate == "incomplete"
    if not shortfalls:
        assert decision.gate == "pass"
    coverage = covered(
        {file.path: FileCoverage(path=file.path, status=file.status, reviewed=True) for file in files},
        shortfalls,
        config,
    )
    assert all(file.reviewed for file in coverage) or decision.gate != "pass"


def test_short_money_gives_up_context_then_docs_then_tests_then_code():
    files = [edited(path, added=100, removed=60) for path in ("README.md", "tests/test_a.py", "a.py", "b.py")]

    steps = []
    for total in range(40_000, 1000, -250):
        plan = planned(files, room_for(total))
        unread = [path for shortfall in plan.given_up for path in shortfall.paths]
        steps.append((plan.detail.context_lines, plan.detail.removed_lines, *unread))

    assert list(dict.fromkeys(steps)) == [
        (3, None),
        (1, None),
        (1, 20),
        (0, 4),
        (0, 4, "README.md"),
        (0, 4, "tests/test_a.py", "README.md"),
        (0, 4, "b.py", "tests/test_a.py", "README.md"),
        (0, 4, "a.py", "b.py", "tests/test_a.py", "README.md"),
    ]


def test_thousands_of_renames_leave_the_budget_to_the_edits():
    renames = [FileChange(path=f"new/m{n}.py", old_path=f"old/m{n}.py", old=BLOB, new=BLOB) for n in range(5000)]

    plan = planned([*renames, edited("README.md", added=100)], room_for(50_000))

    assert (plan.given_up, "README.md" in [section.path for section in plan.sections]) == ((), True)


def test_file_larger_than_the_budget_is_read_as_far_as_it_goes():
    plan = planned([edited("vast.py", added=5000)], room_for(50_000))

    assert size_of(plan.sections) > 40_000
    assert [(shortfall.reason, shortfall.paths) for shortfall in plan.given_up] == [(Reason.BUDGET, ("vast.py",))]


any_grade = st.builds(
    Grade,
    suspicion=st.none() | st.integers(0, 6),
    reason=st.just("So."),
    grade=st.sampled_from(["finding", "minor", "wrong"]),
    same_as=st.sampled_from([None, "", "1", "2", "3", "K1", "k9", "²", "x"]),
)


@given(st.lists(any_grade, max_size=8))
def test_every_suspicion_is_accounted_for_once_whatever_the_grades(grades):
    suspicions = [Suspicion(**suspicion(claim(title=f"No. {n}"))) for n in range(1, 5)]

    graded = apply_grades(suspicions, grades, known=[], proofs={}, rule_named=lambda _: None)

    titles = [one.title for one in (*graded.claims, *graded.dropped, *graded.ungraded) if one.title != "So."]
    assert sorted(titles) == [one.title for one in suspicions]
    first = {grade.suspicion: grade.grade for grade in reversed(grades)}
    if "finding" in [first.get(number) for number in range(1, 5)]:
        assert any(one.severity != "low" for one in graded.claims)


@given(st.lists(st.text("ab \r", max_size=900), max_size=12).map("\n".join), st.integers(600, 2000))
def test_pages_add_up_to_the_whole_output(text, limit):
    pager, read, rest = Pager(), "", text
    while mark := re.search(
        r"\[.* output (\d+) and offset (\d+)\.\]\Z", page := pager.page(rest, limit, keeps_end=False)
    ):
        assert 0 < mark.start() <= limit
        read += page[: mark.start()]
        rest = pager.read_more(ReadMore(output=mark[1], offset=mark[2]))

    assert read + page == text


@given(st.lists(st.integers(0, 30_000), max_size=12), st.integers(8000, 40_000))
def test_outputs_share_their_room(sizes, room):
    limit = page_size(sizes, room)

    assert min(room - len(sizes), sum(sizes)) <= sum(min(size, limit) for size in sizes) <= room

"""What `plan_posts` decides to post, given a finished review and the record of earlier ones."""

from dataclasses import replace

import pytest

from pullwright.domain.findings import Finding
from pullwright.domain.pulls import PostedReview, Pull, PullRef
from pullwright.review import result
from pullwright.review.posting.markers import Marker, read_marker
from pullwright.review.posting.plan import ReviewDraft, plan_posts
from pullwright.review.posting.record import PostedFinding, ReviewRecord
from pullwright.review.work import Reason, Shortfall, WorkItem, WorkKind

HEAD, OLD_HEAD = "b" * 40, "a" * 40
PULL = Pull(
    ref=PullRef("acme/shop", 7),
    url="https://github.com/acme/shop/pull/7",
    title="Add discounts",
    body="",
    author="ann",
    is_draft=False,
    is_open=True,
    base_branch="main",
    base_sha="0" * 40,
    head_sha=HEAD,
    head_repository="acme/shop",
)
BUG = Finding(
    id="bug",
    path="cart.py",
    line=10,
    end_line=11,
    severity="high",
    title="The total is wrong",
    body="The discount is applied twice.",
    evidence="quoted",
    found_by="correctness",
    suggestion="return total",
)
SECOND_BUG = replace(BUG, id="second", line=20, end_line=20, severity="medium")
MINOR = replace(BUG, id="minor", line=30, end_line=30, severity="low")
NO_MODEL = Shortfall(work=WorkItem(kind=WorkKind.READ), reason=Reason.NO_MODEL, message="No model is set up")
NO_LINTER = Shortfall(work=WorkItem(kind=WorkKind.LINTER), reason=Reason.COULD_NOT_RUN, message="ruff did not run")
IGNORED_FILE = result.FileCoverage(path="uv.lock", status="modified", reviewed=False, counts=False)
CLEAN_REVIEW = result.Review(
    label="acme/shop#7",
    base=PULL.base_sha,
    head=HEAD,
    gate="pass",
    tripping=(),
    threshold=0.5,
    shortfalls=(),
    required=(),
    files=(result.FileCoverage(path="cart.py", status="modified", reviewed=True),),
    findings=(),
    tests=result.TestSummary(runner="pytest", ran=3, total=3),
    notes=(),
    opinion=None,
)
DRAFT = ReviewDraft(
    review=CLEAN_REVIEW,
    spans={"bug": (10, 11), "second": (20, 20), "minor": (30, 30)},
    max_comments=10,
    when_clean="react",
    is_required=False,
    checks_only=False,
    earlier_reviews=0,
)
BUG_IN_COMMENT = PostedFinding(finding=BUG, state="open", comment=100)
BUG_IN_BODY = PostedFinding(finding=BUG, state="open", review="R1")


def earlier(number=1, *, commit=OLD_HEAD, gate="pass", fixed=()):
    """Return one of our earlier reviews, with its marker. Its node id is R and its number."""
    marker = Marker(kind="review", gate=gate, fixed=list(fixed))
    body = f"{marker.line()}\n\nThe earlier summary."
    return PostedReview(id=number, node_id=f"R{number}", author="bot", body=body, commit=commit, url=""), marker


def plan_for(*, posted=(), reviews=(), folded=(), **changes):
    """Plan a clean first review's posts, but for `changes` to fields of the draft or of its review."""
    draft_changes = {name: changes.pop(name) for name in list(changes) if hasattr(DRAFT, name)}
    draft = replace(DRAFT, review=replace(CLEAN_REVIEW, **changes), **draft_changes)
    findings = {posted_finding.finding.id: posted_finding for posted_finding in posted}
    return plan_posts(draft, PULL, ReviewRecord(findings=findings, reviews=tuple(reviews), folded=frozenset(folded)))


def ids_in(body):
    return [finding.id for finding in read_marker(body).findings]


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=cases)


@table(
    ("changes", "is_posted"),
    {
        "clean": ({}, False),
        "clean, told to comment": ({"when_clean": "comment"}, True),
        "clean, and that was said of this head": ({"when_clean": "comment", "reviews": [earlier(commit=HEAD)]}, False),
        "clean, and that was said of an older head": ({"when_clean": "comment", "reviews": [earlier()]}, True),
        "clean, after this head tripped the gate": (
            {"when_clean": "comment", "reviews": [earlier(1, commit=HEAD), earlier(2, commit=HEAD, gate="tripped")]},
            True,
        ),
        "no model, told to comment": ({"when_clean": "comment", "shortfalls": (NO_MODEL,)}, False),
        "a new finding": ({"findings": (BUG,)}, True),
        "a new finding of the checks alone": ({"findings": (BUG,), "checks_only": True}, True),
        "a finding that is posted already": ({"findings": (BUG,), "posted": [BUG_IN_COMMENT]}, False),
        "a fixed finding that came back": (
            {"findings": (BUG,), "posted": [replace(BUG_IN_COMMENT, state="fixed")]},
            True,
        ),
        "a minor finding": ({"findings": (MINOR,)}, False),
        "a minor finding that trips the gate": ({"findings": (MINOR,), "tripping": (MINOR,), "gate": "tripped"}, True),
        "incomplete": ({"gate": "incomplete"}, True),
        "incomplete after a pass": ({"gate": "incomplete", "reviews": [earlier()]}, True),
        "incomplete again": ({"gate": "incomplete", "reviews": [earlier(gate="incomplete")]}, False),
        "incomplete, of the checks alone": ({"gate": "incomplete", "checks_only": True}, False),
        "unsure": ({"gate": "tripped", "is_unsure": True}, True),
        "unsure again": ({"gate": "tripped", "is_unsure": True, "reviews": [earlier(gate="tripped")]}, False),
    },
)
def test_a_review_is_posted_only_when_it_has_news(changes, is_posted):
    assert (plan_for(**changes).review is not None) is is_posted


@table(
    ("changes", "comment_lines", "in_body", "in_body_alone"),
    {
        "all fit": ({}, [(10, 11), (20, 20)], ["minor"], ["bug", "second", "minor"]),
        "over the limit": ({"max_comments": 1}, [(10, 11)], ["second", "minor"], ["bug", "second", "minor"]),
        "no comments allowed": ({"max_comments": 0}, [], ["bug", "second", "minor"], ["bug", "second", "minor"]),
        "one outside the diff does not count against the limit": (
            {"spans": {"second": (20, 20)}, "max_comments": 1},
            [(20, 20)],
            ["bug", "minor"],
            ["bug", "second", "minor"],
        ),
        "one is posted already": ({"posted": [BUG_IN_COMMENT]}, [(20, 20)], ["minor"], ["second", "minor"]),
    },
)
def test_each_new_finding_goes_into_a_comment_or_the_body(changes, comment_lines, in_body, in_body_alone):
    review = plan_for(findings=(BUG, SECOND_BUG, MINOR), **changes).review

    assert [(comment.start_line, comment.line) for comment in review.comments] == comment_lines
    assert ids_in(review.body) == in_body
    assert ids_in(review.body_alone) == in_body_alone


@pytest.mark.parametrize(
    ("span", "fix"),
    [((10, 11), "```suggestion\nreturn total\n```"), ((11, 11), "In place of `cart.py:10-11`:")],
)
def test_a_suggestion_needs_a_comment_on_exactly_the_findings_lines(span, fix):
    (comment,) = plan_for(findings=(BUG,), spans={"bug": span}).review.comments

    assert (comment.path, comment.start_line, comment.line) == ("cart.py", *span)
    assert fix in comment.body


@pytest.mark.parametrize(("reviews", "key"), [([], "98256d9d5428b6bb"), ([earlier()], "fb212e8705d30546")])
def test_the_marker_holds_the_gate_and_a_key_for_this_head_and_round(reviews, key):
    plan = plan_for(findings=(BUG,), tripping=(BUG,), gate="tripped", reviews=reviews)

    marker = read_marker(plan.review.body)
    assert (marker.kind, marker.gate, marker.key) == ("review", "tripped", key)
    assert plan.review.body.partition("\n\n")[2] == plan.check.summary
    assert plan.commit == HEAD


@table(
    ("changes", "conclusion"),
    {
        "clean": ({}, "success"),
        "tripped": ({"findings": (BUG,), "tripping": (BUG,), "gate": "tripped"}, "failure"),
        "incomplete": ({"gate": "incomplete"}, "neutral"),
        "incomplete and required": ({"gate": "incomplete", "is_required": True}, "failure"),
    },
)
def test_the_check_follows_the_gate(changes, conclusion):
    assert plan_for(**changes).check.conclusion == conclusion


@table(
    ("changes", "thumb"),
    {
        "clean": ({}, True),
        "a minor finding": ({"findings": (MINOR,)}, True),
        "told to comment": ({"when_clean": "comment"}, None),
        "a finding": ({"findings": (BUG,)}, False),
        "a finding, told to comment": ({"findings": (BUG,), "when_clean": "comment"}, False),
        "incomplete": ({"gate": "incomplete"}, False),
        "a linter did not run": ({"shortfalls": (NO_LINTER,)}, False),
        "only ignored files": ({"files": (IGNORED_FILE,)}, False),
    },
)
def test_the_thumb_is_for_a_clean_and_complete_review(changes, thumb):
    assert plan_for(**changes).thumb is thumb


@table(
    ("changes", "outdated"),
    {
        "clean": ({}, ("R1", "R2")),
        "clean, with one folded already": ({"folded": ["R1"]}, ("R2",)),
        "clean, and that was said already": ({"when_clean": "comment"}, ("R1",)),
        "a new review is posted": ({"findings": (BUG,)}, ("R1", "R2")),
        "nothing new, and a finding is open": ({"findings": (BUG,), "posted": [BUG_IN_COMMENT]}, ("R1",)),
        "a body holds an open finding": ({"findings": (BUG, SECOND_BUG), "posted": [BUG_IN_BODY]}, ("R2",)),
        "a body holds a fixed finding": ({"fixed": ("bug",), "posted": [BUG_IN_BODY]}, ("R1", "R2")),
    },
)
def test_earlier_reviews_are_folded_once_they_are_outdated(changes, outdated):
    assert plan_for(reviews=[earlier(1), earlier(2, commit=HEAD)], **changes).outdated == outdated


@table(
    ("posted", "fixed", "answered_comments", "amended"),
    {
        "in a comment": (BUG_IN_COMMENT, ("bug",), [100], []),
        "in a body": (BUG_IN_BODY, ("bug",), [], [(1, ["bug", "older"], "\nThe earlier summary.")]),
        "not fixed": (BUG_IN_COMMENT, (), [], []),
        "fixed before": (replace(BUG_IN_COMMENT, state="fixed"), ("bug",), [], []),
        "dismissed": (replace(BUG_IN_BODY, state="dismissed"), ("bug",), [], []),
        "never posted": (BUG_IN_COMMENT, ("second",), [], []),
    },
)
def test_a_fix_is_recorded_where_its_finding_was_posted(posted, fixed, answered_comments, amended):
    plan = plan_for(posted=[posted], fixed=fixed, reviews=[earlier(1, fixed=["older"]), earlier(2)])

    assert [finding.comment for finding in plan.fixed] == answered_comments
    assert [(number, read_marker(body).fixed, body.partition("\n")[2]) for number, body in plan.amended] == amended

"""Auto-fix: its rules, its guard, and whole scenes."""

import os
import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.app.connecting import connect
from pullwright.app.engine.autofix import failing_checks
from pullwright.autofix import wording
from pullwright.autofix.switch import (
    MOST_TURNS,
    PATIENCE_S,
    Switch,
    after_command,
    after_event,
    after_round,
    next_round,
    put_back,
)
from pullwright.autofix.test_tampering import describe_tampering
from pullwright.autofix.triage import triage
from pullwright.domain.activity import ActivityItem, FeedEvent, ThreadState
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import Pull, PullRef
from pullwright.git.checkout import Checkout
from support import demo
from support.ci import RealCi
from support.fixes import DELIVER, GUARD, MENDS, adds
from support.github import BOT
from support.github.apps import APP_BOT
from support.model_server import Say, agent, reply
from support.repos import CART, CART_TESTS
from support.scenes import until
from support.servers import Deployment

ME, REF = "bot[bot]", PullRef("octo/shop", 1)
ON = after_command(Switch(), "on", "writer", 100)


def state(head="a", **checks):
    return ThreadState(
        pull=Pull(
            ref=REF,
            url="",
            title="",
            body="",
            author="writer",
            is_draft=False,
            is_open=True,
            base_branch="main",
            base_sha="0",
            head_sha=head,
            head_repository="octo/shop",
        ),
        since=0,
        checks=checks,
    )


def check(key, result="failure", *, name="CI", commit="a", time=200):
    return FeedEvent(
        ref=REF,
        url="",
        item=ActivityItem(
            key=key,
            kind="workflow_run",
            time=time,
            facts=ItemFacts(name=name, check=name, commit=commit, result=result),
        ),
        by_writer=False,
    )


def comment(key, by="writer", body="Rename it", kind="review_comment", **facts):
    return FeedEvent(
        ref=REF,
        url="",
        item=ActivityItem(key=key, kind=kind, time=200, actor=by, body=body, facts=ItemFacts(**{"id": key, **facts})),
        by_writer=by == "writer",
    )


def fired(*events, switch=ON, at=None, now=300):
    for event in events:
        switch = after_event(switch, event, ME, ["lint"])
    round = next_round(switch, at or state(), ME, now)[1]
    return [item.key for item in round.items] if round else []


def test_only_later_changes_act_until_a_writer_wants_the_rest():
    old = check("old", time=99)

    assert fired(old) == fired(old, switch=after_command(ON, "on", "writer", 0)) == []
    assert fired(old, switch=after_command(ON, "now", "writer", 150)) == ["old"]


def test_one_turn_for_all_of_it_once_the_checks_have_finished():
    events, pending = (check("1"), check("2", name="Lint"), comment("3")), state(Docs="pending")

    assert fired(*events) == fired(*events, at=state(Pullwright="pending", bot="pending")) == ["1", "2", "3"]
    assert fired(*events, at=pending) == fired(check("1"), at=pending, now=10**9) == []
    assert fired(comment("3"), at=pending, now=200 + PATIENCE_S) == ["3"]


def test_stale_checks_our_own_posts_and_comments_that_ask_nothing_start_no_turn():
    resolved = comment("1", kind="thread_resolved")

    assert fired(check("1"), check("2", "success")) == fired(check("1", commit="replaced")) == []
    assert fired(check("1", name="Pullwright"), check("2", name="bot"), comment("3", ME)) == []
    assert (
        fired(comment("1", "visitor"), comment("2", "other[bot]"), comment("3", kind="review", verdict="approved"))
        == []
    )
    assert fired(comment("1"), resolved) == [] and fired(comment("1", "lint[bot]")) == ["1"]


def test_neither_a_stranger_nor_a_check_that_waits_for_a_person_holds_it_up():
    assert fired(comment("1"), comment("1", "visitor", kind="thread_resolved")) == ["1"]
    assert fired(check("1"), at=state(Deploy="action_required")) == ["1"]


def test_a_comment_is_open_until_a_turn_has_dealt_with_it():
    switch, round = next_round(after_event(ON, comment("1"), ME, ()), state(), ME, 300)
    halted, done = (after_round(switch, round, took_turn=True, rerun=(), halts=flag) for flag in (True, False))

    assert [fired(switch=after_command(ended, "now", "writer", 400)) for ended in (halted, done)] == [["1"], []]
    assert fired(switch=put_back(switch, round)) == ["1"] and put_back(switch, round).turns == 0
    assert after_round(after_command(switch, "now", "writer", 350), round, took_turn=True, rerun=(), halts=True).is_on


def test_a_writer_gives_it_new_turns_when_they_are_used_up():
    assert [after_command(replace(ON, turns=turns), "now", "writer", 400).turns for turns in (2, MOST_TURNS)] == [2, 0]


def test_many_long_comments_fit_one_message():
    switch = replace(ON, items=tuple(comment(f"{n}", body="x" * 900, path="p" * 150).item for n in range(40)))

    assert len(wording.request(next_round(switch, state(), ME, 300)[1].items)) < 12_000


def test_a_job_that_passes_on_the_base_is_not_the_bases_fault():
    def failed(jobs):
        return replace(item := check("1").item, facts=replace(item.facts, jobs=tuple(jobs.splitlines())))

    def is_left(here, there):
        round = next_round(replace(ON, items=(failed(here),)), state(), ME, 300)[1]
        return bool(triage(round, [failed(there)], bool).on_base_too)

    assert is_left("lint", "lint\ntest") and not is_left("lint\ntest", "lint")


def test_off_or_closed_is_skipped_and_what_came_is_kept():
    off, closed = after_event(after_command(ON, "off", "writer", 0), comment("1"), ME, ()), state()
    closed = replace(closed, pull=replace(closed.pull, is_open=False))

    assert fired(switch=off) == fired(comment("1"), at=closed) == []
    assert fired(switch=after_command(off, "now", "writer", 400)) == ["1"]


@given(
    st.lists(st.sampled_from(["fail", "fail again", "comment", "push", "turn", "no turn", "idle turn"]), max_size=60)
)
def test_never_more_than_three_turns_and_nothing_twice(acts):
    switch, head, turns, seen, last_words = ON, 0, 0, [], 0
    for n, act in enumerate(acts):
        head += act == "push"
        if act in ("fail", "fail again", "comment"):
            event = comment(f"{n}") if act == "comment" else check(f"{n}", commit=f"{head}")
            switch = after_event(after_event(switch, event, ME, ()), event, ME, ())
        elif "turn" in act:
            switch, round = next_round(switch, state(f"{head}"), ME, 300)
            if round:
                assert next_round(switch, state(f"{head}"), ME, 300)[1] is None
                took_turn = act != "no turn" and not round.gives_up
                turns, last_words, seen = (
                    turns + took_turn,
                    last_words + round.gives_up,
                    [*seen, *(item.key for item in round.items)],
                )
                for _ in range(2):
                    switch = after_round(
                        switch, round, took_turn=took_turn, rerun=(), halts=took_turn and act == "idle turn"
                    )

    assert switch.turns == turns <= MOST_TURNS and len(seen) == len(set(seen)) and last_words <= 1


TESTS, PROJECT = "tests/test_cart.py", '[project]\ndependencies = []\n[tool.ruff]\nselect = ["E"]\n'
JS = "it('adds', () => {\n  expect(f()).toBe(1)\n})\n"
RUST = "fn f() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod t {\n#[test]\nfn a() {\nassert_eq!(\nf(),\n3\n);\n}\n}\n"
CLASS = "class TestA:\n    def test_a(self):\n        assert 1\n"
OTHERS = {"a.test.js": JS, "src/lib.rs": RUST, "Shop.Tests/Cart.cs": "[Fact]\n", "test_class.py": CLASS}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"cart.py": CART + "x = 1\n", TESTS: CART_TESTS + "\n\ndef test_more():\n    assert total([]) == 0\n"}, ""),
        ({"pyproject.toml": PROJECT.replace("[]", '["attrs"]')}, ""),
        ({TESTS: "import os\n" + CART_TESTS + "\ndef test_more():\n    # skip blanks\n    assert os\n"}, ""),
        ({"test_class.py": CLASS + "\n    def test_b(self):\n        assert 2\n"}, ""),
        ({"a.test.js": JS + JS.replace("adds", "sums"), "src/lib.rs": RUST.replace("    1", "    3")}, ""),
        ({TESTS: None}, "deletes tests"),
        ({"Shop.Tests/Cart.cs": None}, "deletes tests"),
        ({TESTS: None, "tests/.old/test_cart.py": CART_TESTS}, "deletes tests"),
        *(
            ({TESTS: CART_TESTS + more}, "existing tests")
            for more in ("def test_total():\n    pass\n", "del test_total\n", "total = sum\n")
        ),
        ({TESTS: CART_TESTS.replace("    assert total", "    return None\n    assert total")}, "existing tests"),
        ({TESTS: CART_TESTS.replace("    assert total", "    if not 1:\n        assert total")}, "assertions"),
        ({"a.test.js": f"/*\n{JS}*/\n"}, "existing tests"),
        ({"src/lib.rs": RUST.replace("3", "1")}, "existing tests"),
        ({"src/lib.rs": RUST.replace("(test)", "(any())")}, "existing tests"),
        *(({path: "true\n"}, "settings") for path in ("script/test", "pom.xml", "pytest.py")),
        ({TESTS: None, "tests/cart_checks.py": CART_TESTS}, "deletes tests"),
        ({TESTS: CART_TESTS.replace("def test_total", "def _total")}, "deletes tests"),
        ({TESTS: CART_TESTS.replace("    assert total", "    # assert total")}, "assertions"),
        ({TESTS: CART_TESTS.replace("2]) == 3", "2]) == 0")}, "assertions"),
        ({TESTS: CART_TESTS.replace("def test_total", "@pytest.mark.xfail\ndef test_total")}, "skips tests"),
        ({TESTS: CART_TESTS.replace("    assert total", "    return\n    assert total")}, "skips tests"),
        ({"conftest.py": "collect_ignore = ['tests']\n"}, "settings"),
        ({"pyproject.toml": PROJECT.replace('"E"', "")}, "settings"),
        ({".circleci/config.yml": "x"}, "settings"),
        ({"cart.py": CART.replace("return 0", "return 0  # noqa")}, "silences"),
    ],
)
def test_tampering_with_the_tests_is_named_and_honest_edits_are_not(repo, tmp_path, files, why):
    repo.commit({"cart.py": CART, TESTS: CART_TESTS, "pyproject.toml": PROJECT, **OTHERS})
    repo.commit(files)
    checkout = Checkout.find(repo.path)

    with checkout.objects(tmp_path / "git") as objects:
        found = describe_tampering(checkout.change(objects, "HEAD"))

    assert why in found and bool(found) == bool(why)


def test_auto_fix_mends_holds_or_gives_up_as_real_ci_reports(github, repo, model, tmp_path):
    demo.script(model)
    demo.stock_shop(github, repo, "tests: {enabled: false}")
    with closing(Deployment(github, tmp_path / "home")) as site, closing(RealCi(github)):
        site.start()
        mended, cheated, hopeless = (demo.red_pull(github, repo, title) for title in demo.AGENTS)
        first_head = cheated.head

        def results(pull):
            return [run["conclusion"] for run in github.runs if run["head_sha"] == pull.head]

        a_real_fix_is_pushed_and_a_skipped_test_is_held(github, model, cheated, first_head, hopeless, mended, results)
        three_turns_are_the_limit_across_a_restart(github, cheated, hopeless, mended, results, site)
        only_a_writer_grants_new_turns(github, model, hopeless, site)
        switching_off_during_a_turn_pushes_nothing(github, model, hopeless, site)
        the_repositorys_default_covers_our_own_pull_request(github, model, site)


def a_real_fix_is_pushed_and_a_skipped_test_is_held(github, model, cheated, first_head, hopeless, mended, results):
    until(lambda: results(mended) == ["success"] and "waiting for approval" in demo.statuses(github, cheated))
    until(lambda: "fix pushed" in demo.statuses(github, hopeless))
    asked = next(heard.text for heard in model.heard if "Simplify the average" in heard.text)
    assert "ZeroDivisionError" in asked and github.runs[0]["html_url"] in asked
    assert cheated.head == first_head and "it skips tests" in github.said(cheated, APP_BOT)[-1]["body"]
    github.remark(cheated, "writer", "Kept while it waits")


def three_turns_are_the_limit_across_a_restart(github, cheated, hopeless, mended, results, site):
    site.server.kill_with_children()
    site.start()

    until(lambda: "auto-fix stopped" in demo.statuses(github, hopeless), 120)
    assert demo.statuses(github, hopeless) == ["auto-fix on", *["fix pushed"] * 3, "auto-fix stopped"]
    assert "Still open:\n\n- `CI`" in github.said(hopeless, APP_BOT)[-1]["body"] and results(hopeless) == ["failure"]
    assert demo.statuses(github, mended) == ["auto-fix on", "fix pushed"] and len(cheated.comments) == 1


def only_a_writer_grants_new_turns(github, model, hopeless, site):
    github.say(hopeless, "visitor", "@helper autofix now")
    until(lambda: site.logged("only a writer may use `autofix`"))
    model.script("reply", reply("I cannot mend it."))
    github.say(hopeless, "writer", "@helper autofix on")
    assert "1 check failed before that: `CI`" in until(lambda: github.said(hopeless, APP_BOT)[5:])[0]["body"]
    github.say(hopeless, "writer", "@helper autofix now")
    assert "its last turn changed nothing" in until(lambda: github.said(hopeless, APP_BOT)[7:])[0]["body"]


def switching_off_during_a_turn_pushes_nothing(github, model, hopeless, site):
    asked = github.remark(hopeless, "writer", "Add a file")
    head = hopeless.head

    def is_switched_off_meanwhile(heard):
        site.api("PUT", f"/threads/{id_of(site, hopeless)}/autofix", enabled=False)
        return adds("late.txt")(heard)

    model.script("reply", is_switched_off_meanwhile)
    github.say(hopeless, "writer", "@helper autofix now")
    answered = until(lambda: [comment for comment in hopeless.comments if comment.get("in_reply_to_id") == asked["id"]])
    assert hopeless.head == head and "Nothing is pushed" in answered[0]["body"]


def the_repositorys_default_covers_our_own_pull_request(github, model, site):
    site.api("PUT", "/repositories/octo/shop", autofix_default=True)
    model.script("reply", adds("new.txt"))
    github.open_issue("Add it")
    until(
        lambda: [
            thread["number"] for thread in site.api("GET", "/threads").json() if thread["autofix"] and thread["title"]
        ].count(5)
    )


def id_of(site, pull):
    return next(thread["id"] for thread in site.api("GET", "/threads").json() if thread["number"] == pull.number)


def test_a_comment_from_before_the_switch_gets_the_commit_once_its_held_fix_is_approved(
    github, open_pull, model, tmp_path
):
    with closing(Deployment(github, tmp_path / "home")) as site:
        pull = open_pull()
        github.remark(pull, "writer", "Add a Makefile")
        github.remark(pull, "visitor", "And a backdoor")
        model.script("reply", adds("Makefile"))
        site.start()

        github.say(pull, "writer", "@helper autofix on")
        assert (
            "from before: 1 review comment."
            in until(lambda: [said["body"] for said in github.said(pull, APP_BOT) if "Auto-fix is on" in said["body"]])[
                0
            ]
        )
        github.say(pull, "writer", "@helper autofix now")
        assert "waits for a writer's approval" in until(lambda: pull.comments[2:])[0]["body"]
        github.say(pull, "writer", re.search(r"@helper approve \w+", github.said(pull, APP_BOT)[-1]["body"])[0])
        assert until(lambda: pull.comments[3:])[0]["body"].count(pull.head[:10]) == 1


@pytest.fixture
def foreground(github, open_pull, run):
    """Runs the command on a pull request, while `scene` is played. That ends with a merge."""

    def foreground(scene, *flags):
        pull = open_pull()
        is_watching = threading.Event()
        github.before_request = lambda _, path: path.endswith("/timeline") and is_watching.set()

        def play():
            try:
                assert is_watching.wait(60)
                scene(pull)
            finally:
                github.close(pull, merged=True)

        (player := threading.Thread(target=play)).start()
        ran = run("autofix", "octo/shop#1", "--poll-seconds", "0.05", *flags)
        player.join()
        return pull, ran

    return foreground


def test_a_check_that_fails_on_the_base_is_left_and_a_flake_is_run_again_once(github, model, foreground):
    model.script("reply", MENDS)

    def scene(pull):
        with github.lock:
            for commit in (github.main, pull.head):
                github.finish_run(github.start_run(commit, "Docs"), "failure", {"build": "Error: no index"})
            run = github.finish_run(github.start_run(pull.head), "failure", {"test": "Error: read ECONNRESET"})
        until(lambda: github.said(pull, BOT))
        assert model.heard == [] and run["run_attempt"] == 2
        github.finish_run(run, "failure", {"test": "Error: read ECONNRESET"})
        until(lambda: github.said(pull, BOT)[1:])

    pull, ran = foreground(scene)

    noted, fixed = (said["body"] for said in github.said(pull, BOT))
    assert "fails on the base branch too" in noted and "run it again" in noted and fixed.endswith("fix pushed")
    assert (
        ran.code == 0
        and github.runs[-1]["run_attempt"] == 2
        and "Docs" not in model.heard[0].text.rpartition("## The request")[2]
    )


def test_a_check_that_was_abandoned_is_not_offered_for_fixing(github, open_pull):
    pull = open_pull()
    for result in ("failure", "cancelled", "stale"):
        github.finish_run(github.start_run(pull.head, result), result)

    with connect(REF, os.environ) as api:
        assert failing_checks(api) == ["failure"]


def test_each_comment_gets_the_commit_or_why_not(github, model, foreground):
    def scene(pull):
        with github.lock:
            ids = [github.remark(pull, "writer", text)["id"] for text in ("Guard it", "Rename it")]
        answers = [
            {"id": ids[0], "is_done": True, "text": "Guarded."},
            {"id": ids[1], "is_done": False, "text": "It is public."},
        ]
        model.script(
            "reply",
            agent(
                Say(calls=[("edit_file", GUARD), *(("answer_comment", answer) for answer in answers)]), DELIVER, reply()
            ),
        )
        until(lambda: len(pull.comments) == 4)

    pull, _ = foreground(scene)

    done, refused = pull.comments[2:]
    assert (done["in_reply_to_id"], refused["in_reply_to_id"]) == tuple(comment["id"] for comment in pull.comments[:2])
    assert (
        f"Done in {pull.head[:10]}.\n\nGuarded." in done["body"] and "Not changed.\n\nIt is public." in refused["body"]
    )

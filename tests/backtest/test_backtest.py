"""The backtest, on a small history, with real git and the real sandbox."""

import re
import signal
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.backtest.reversal import reverse
from pullwright.backtest.statistics import chance_of_split, mean, mean_count, rate
from pullwright.git.command import Git
from pullwright.git.objects import borrow
from support.backtests import flags_every_hunk, is_always_right
from support.cli import PULLWRIGHT
from support.model_server import Refuse, Say, agent, claim, confirm, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.scenes import until

TAX = "def tax(price):\n    rate = 20\n    return price * rate {} 100\n"
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def history(repo):
    """Each fix's own words and tests, and all that came later, say SPOILER."""
    repo.commit({"cart.py": CART_WITHOUT_GUARD, "tests/test_cart.py": CART_TESTS, "CHANGES.md": "# Changes\n"})
    commits = {"mended later": repo.commit({"tax.py": TAX.format("//")}, "Work out the tax")}
    commits["control"] = repo.commit({"ship.py": "def ship():\n    return 5\n"}, f"Charge for shipping {SCRIPT}")
    guarded = CART.replace("    if not", '    """SPOILER: none is 0."""\n    # SPOILER: see the report.\n    if not')
    files = {"cart.py": guarded, "tests/test_spoiler.py": f"{EMPTY_CART_TEST}# SPOILER\n", "CHANGES.md": "SPOILER\n"}
    commits["confirmed"] = repo.commit(files, "Fix the SPOILER crash")
    repo.commit({"cart.py": CART, "tests/test_spoiler.py": None, "CHANGES.md": ""}, "Tidy the words")
    commits["untested"] = repo.commit({"tax.py": TAX.format("/")}, "Fix rounding, SPOILER")
    repo.commit({"cart.py": CART.replace("prices", "costs")}, "Fix a typo")
    commits["other control"] = repo.commit({"later.py": "SPOILER = 1\n"}, "Begin something")
    return commits


@pytest.fixture
def backtest(run, repo):
    return lambda *args, cases=2: run("backtest", "-C", repo.path, "--cases", cases, *args)


def scores(ran):
    return [ran.json["scores"][name]["value"] for name in ("caught", "proved", "controls_flagged")]


def test_the_list_prefers_confirmed_fixes_and_calls_no_model(history, backtest, repo, model, sandbox):
    weak = {"ship.py": "def ship():\n    return 2 + 3\n", "tests/test_ship.py": "def test_nothing():\n    pass\n"}
    passes_before = repo.commit(weak, "Fix shipping")
    before = repo.fingerprint()

    cases = backtest("--list", "--format", "json", cases=5).json["cases"]

    assert [(case["commit"], case["kind"], case["confirmed"]) for case in cases] == [
        (history["confirmed"], "bug", True),
        (history["other control"], "control", False),
        (passes_before, "bug", False),
        (history["untested"], "bug", False),
    ]
    assert (model.heard, repo.fingerprint()) == ([], before)


def test_a_test_that_was_committed_first_is_hidden_and_confirms_its_fix(repo, backtest, model, sandbox):
    model.reviews()
    repo.commit({"cart.py": CART_WITHOUT_GUARD, "tests/test_cart.py": CART_TESTS})
    repo.commit({"tests/test_spoiler.py": EMPTY_CART_TEST}, "Add a failing test")
    repo.commit({"cart.py": CART, "App.Tests/Cart.cs": "Spoiler();", "Tests/Shop/Cart.swift": "spoiler()"}, "Fix it")

    ran = backtest("--format", "json", cases=1)

    (case,) = ran.json["cases"]
    assert (case["confirmed"], case["caught"], list(case["lines"])) == (True, False, ["cart.py"])
    assert model.heard and not any("spoiler" in heard.text.lower() for heard in model.heard)


def test_no_control_was_mended_under_another_name_or_by_a_merge(repo, backtest, without_tests):
    repo.commit({"a.py": "a = 1\n"})
    sound = repo.commit({"ship.py": "cost = 5\n"}, "Charge for shipping")
    repo.commit({"tax.py": TAX.format("//")}, "Work out the tax")
    repo.commit({"tax.py": None, "vat.py": TAX.format("//")}, "Rename it, which is a fix of sorts")
    repo.commit({"vat.py": TAX.format("/")}, "Fix rounding")
    repo.commit({"a.py": "a = 2\n"}, "Fix a")
    repo.commit({"b.py": "b = 1\n"}, "Begin b")
    repo.git("switch", "-qc", "topic")
    repo.commit({"b.py": "b = 2\n"}, "Double b")
    repo.git("switch", "-q", "-")
    repo.git("merge", "--no-ff", "topic", "-m", "Merge pull request #3\n\nFix the wrong b")

    cases = backtest("--list", "--format", "json").json["cases"]

    assert [case["commit"] for case in cases if case["kind"] == "control"] == [sound]


def test_a_review_that_the_total_starves_is_not_scored(history, backtest, model, without_tests):
    ran = backtest("--format", "json", "--budget", 0.004)

    assert (ran.code, scores(ran), model.heard) == (3, [None] * 3, [])
    assert ran.err.startswith("At most $0.004") and "Raise --budget" in ran.err


def test_a_run_of_other_cases_is_refused_before_any_call(history, backtest, model, without_tests, tmp_path):
    model.reviews()
    first = backtest("--format", "json", "--budget", "1e308", cases=1)
    (tmp_path / "other.json").write_text(re.sub("[0-9a-f]{40}", "a" * 40, first.out))
    model.forget()

    ran = backtest("--compare", tmp_path / "other.json")

    assert (ran.code, "none of these cases" in ran.err, model.heard) == (2, True, [])


def test_the_tools_cannot_reach_the_fix(history, backtest, repo, model, sandbox):
    fix = history["confirmed"]
    shell = f"git log --all -p; git show {fix} 2>&-; grep -rs SPOILER . .. {repo.path} /pullwright; ls -aR ."
    looks = [
        (name, arguments | {"side": side})
        for side in ("head", "base")
        for name, arguments in (("run_command", {"command": shell}), ("read_file", {"path": "CHANGES.md"}))
    ]
    looks += [
        ("search", {"pattern": "SPOILER"}),
        ("list_files", {"path": "tests"}),
        ("read_file", {"path": ".git/HEAD"}),
    ]
    proved = claim(line=6, proof_path="tests/test_proof.py", proof_code=EMPTY_CART_TEST)
    model.reviews(lambda heard: report(proved) if "if not prices" in heard.text else None)
    model.script("grades", agent(Say(calls=looks), confirm))

    ran = backtest("--format", "json", cases=1)

    on_the_bug = [heard for heard in model.heard if "if not prices" in heard.text]
    results = max((finding.results for finding in on_the_bug), key=len)
    assert len(results) == len(looks) and "test_cart.py" in results[0] and "# Changes" in results[3]
    told = "\n".join(text for finding in on_the_bug for text in (finding.blocks[2], *finding.results))
    assert not re.search(f"(?i)spoiler|later.py|{fix[:7]}", told)
    assert scores(ran) == [1, 1, 0]


def test_right_silent_and_noisy_reviewers_are_told_apart(history, backtest, repo, model, without_tests, tmp_path):
    cases = backtest("--list", "--format", "json").json["cases"]
    runs = {}
    for name, script in (("right", is_always_right(cases)), ("silent", None), ("noisy", flags_every_hunk)):
        model.reviews(script)
        runs[name] = backtest("--format", "json")
        repo.write({"REVIEW.md": f"A rule after the {name} run."})

    assert [scores(outcome) for outcome in runs.values()] == [[1, 0, 0], [0, 0, 0], [1, 0, 1]]
    assert (
        runs["right"].err.startswith("At most $2.00")
        and "A rule after the silent run" in model.heard[-1].text + model.of("suspicions")[-1].text
    )
    assert sum(outcome.json["spent_usd"] for outcome in runs.values()) == pytest.approx(model.bill(), abs=1e-5)
    caught = runs["right"].json["scores"]["caught"]
    assert (caught["count"], caught["n"], round(caught["low"], 3), caught["high"]) == (2, 2, 0.342, 1)

    (tmp_path / "noisy.json").write_bytes(b"\xef\xbb\xbf" + runs["noisy"].out.replace("\n", "\r\n").encode())
    both = "--compare", runs["silent"].json["id"], tmp_path / "noisy.json"
    assert backtest(*both, "--format", "json").json["caught"] == {"only_first": 0, "only_second": 2, "p": 0.5}
    text, page = backtest(*both).out, backtest(*both, "--format", "html").out
    assert re.search(r"Controls with a finding +A: 0% \(0 of 2\) +0% to 66%\n +B: 100% \(2 of 2\) +34% to 100%", text)
    assert all("easier than a natural bug" in output and "Suspicious" in output for output in (text, page))
    assert (page.count("<svg"), "<script" in page, "&lt;script&gt;" in page) == (12, False, True)


def test_a_run_stays_within_its_budget_and_goes_on_where_it_stopped(history, backtest, repo, model, without_tests):
    model.script("suspicions", Refuse(402, "pay"))
    down = backtest("--format", "json")
    assert (down.code, scores(down), "no quota" in down.err) == (3, [None] * 3, True)

    model.reviews()
    short = backtest("--format", "json", "--budget", 0.501)
    assert (short.code, short.json["id"], "Raise --budget" in short.err) == (3, down.json["id"], True)
    assert [bool(case["review"]) for case in short.json["cases"]] == [True, False, False, False]

    is_killed = threading.Event()
    model.script("verdict", lambda _: is_killed.wait(60) and None)
    for number, code in ((signal.SIGTERM, 130), (signal.SIGKILL, -9)):
        judged = len(model.of("verdict"))
        with subprocess.Popen(
            [PULLWRIGHT, "backtest", "--cases", "2", "--budget", "4"], cwd=repo.path, stderr=subprocess.DEVNULL
        ) as process:
            until(lambda judged=judged: len(model.of("verdict")) > judged)
            assert "another process" in backtest().err
            process.send_signal(number)
        assert process.returncode == code
    is_killed.set()
    calls = len(model.of("verdict"))
    done = backtest("--format", "json", "--budget", 4)

    assert (done.code, done.json["id"], len(model.of("verdict")) - calls) == (0, down.json["id"], 3)
    assert done.json["cases"][0] == short.json["cases"][0]
    assert sum(case["review"]["cost_usd"] for case in done.json["cases"]) + 0.05 < done.json["spent_usd"] <= 4


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((), "no small bug fix"),
        (("--cases", 0), "from 1 to 200"),
        (("--budget", "nan"), "more than 0"),
        (("--show", "0123abcd"), "neither a run's id nor a file"),
        (("--compare", __file__, __file__), "not a backtest's report"),
        (("--list", "--show", "x"), "Give one of"),
        (("--compare=",), "Give one of"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(run, cart, args, words):
    ran = run("backtest", "-C", cart.path, *args)
    assert (ran.code, words in ran.err) == (2, True), ran.err


def test_only_the_code_of_a_fix_is_in_its_case(repo, tmp_path):
    rust = "fn half(n: u32) -> u32 {{\n    n / {}\n}}\n\n#[cfg(test)]\nmod tests {{\n{}}}\n"
    script = "{}const VERSION = '1.{}';\r\nlet a = {};\r\nlet b;"
    before = repo.commit({"lib.rs": rust.format(3, ""), "a.js": script.format("", 0, 1)})
    test = "    #[test]\n    fn halves() {\n        assert_eq!(super::half(4), 2);\n    }\n"
    after = repo.commit(
        {"lib.rs": rust.format(2, test), "a.js": script.format("/*\r\n * 1.1: mended\r\n */\r\n", 1, 2)}
    )
    with borrow(Git(repo.path), tmp_path / "git") as objects:
        reversal = reverse(objects.tree(before), objects.tree(after))

        assert [reversal.fixed.text(path) for path in ("lib.rs", "a.js")] == [
            rust.format(2, ""),
            script.format("", 0, 2),
        ]
        assert (reversal.undone.text("lib.rs"), reversal.lines) == (
            rust.format(3, test),
            {"a.js": [(2, 2)], "lib.rs": [(2, 2)]},
        )


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'a = 1  # kept\r\nb = """\r\n{} # text\r\n""" + " # {}"{}\r\n'),
        ("a.js", "a = 1 // kept\nb = '{} // text' + \" // {}\"{}\n"),
    ],
)
def test_a_comment_at_the_end_of_a_fixed_line_is_hidden(repo, tmp_path, path, text):
    comment = "  # SPOILER" if path == "a.py" else " /* SPOILER */"
    before = repo.commit({path: text.format(1, 1, "")})
    after = repo.commit({path: text.format(2, 2, comment).replace("kept", "SPOILER")})
    with borrow(Git(repo.path), tmp_path / "git") as objects:
        assert reverse(objects.tree(before), objects.tree(after)).fixed.text(path) == text.format(2, 2, "")


@given(st.lists(st.booleans(), min_size=1), st.lists(st.floats(0, 100), min_size=2, max_size=5))
def test_an_interval_holds_its_figure(outcomes, values):
    share, average = rate(outcomes), mean(values)
    assert 0 <= share.low <= round(share.value, 6) <= share.high <= 1 and share.low < share.high
    assert min(values) - 1e-6 <= average.low <= average.value <= average.high <= max(values) + 1e-6


def test_a_few_quiet_controls_do_not_show_that_there_is_no_noise():
    quiet = mean_count([0] * 5)
    assert (quiet.value, quiet.low, round(quiet.high, 3)) == (0, 0, 0.768)


def test_intervals_and_chances_match_known_values():
    eight = rate([True] * 8 + [False] * 2)
    assert (round(eight.low, 3), round(eight.high, 3), chance_of_split(0, 6), chance_of_split(2, 2)) == (
        0.49,
        0.943,
        1 / 32,
        1,
    )


def test_a_test_shows_a_bug_whatever_the_message_and_features_are_left_out(repo, backtest, sandbox):
    def commit(message, code, name, assertion):
        test = f"import stats\n\n\ndef test_{name}():\n    assert {assertion}\n"
        return repo.commit({"stats.py": code, f"tests/test_{name}.py": test}, message)

    code = "def top(xs, **options):\n    return max([0, *xs])\n\n\ndef first(xs):\n    return xs[0]\n"
    repo.commit({"README.md": "There is no default, and no bottom.\n"})
    commit("Begin", code, "top", "stats.top([1]) == 1")
    code = code.replace("return max([0, *xs])", "values = list(xs)\n    return max(xs)")
    bug = commit("Handle all-negative input", code, "negative", "stats.top(values := list([-1])) == values[0]")
    code += "\n\ndef clean(text):\n    return text.strip()\n"
    repo.commit({"stats.py": code})
    code = code.replace(
        "return text.strip()", "try:\n        return text.strip()\n    except AttributeError:\n        pass"
    )
    crash = commit("Fix crash on None", code, "clean", "stats.clean(None) is None")
    code += "\n\ndef bottom(xs):\n    return min(xs)\n"
    commit("Fix #4: we lack the least", code, "bottom", "stats.bottom([1]) == 1")
    code = code.replace("first(xs):\n    return xs[0]", "first(xs, default=0):\n    return [*xs, default][0]")
    commit("Allow none", code, "none", "stats.first([], default=3) == 3")
    code = code.replace("max(xs)", "max(map(abs, xs) if options.get('unsigned') else xs)")
    commit("By size", code, "size", "stats.top([-2, 1], unsigned=True) == 2")

    cases = backtest("--list", "--format", "json", cases=5).json["cases"]

    assert [(case["commit"], case["confirmed"]) for case in cases if case["kind"] == "bug"] == [
        (crash, True),
        (bug, True),
    ]
    assert [case["commit"] for case in cases].count(bug) == 1

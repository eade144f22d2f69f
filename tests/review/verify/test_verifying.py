"""The verify stage, with a scripted model and no code run."""

import re
from dataclasses import replace

import pytest

from support.model_server import Refuse, Say, call, claim, confirm, grade, grades, report
from support.repos import CART, CART_WITHOUT_GUARD

pytestmark = pytest.mark.usefixtures("without_tests")
OTHER = claim(quote="def total(prices):", line=1, title="Something else", severity="low")


def dropped(ran):
    return {one["title"]: (one["stage"], one["reason"]) for one in ran.json["dropped"]}


def test_grades_keep_lower_or_drop_suspicions_and_the_verifier_can_add_its_own(numbers, review, model):
    model.reviews(report(*(numbers(n, severity="medium") for n in range(4))))
    own = {"path": "a.py", "quote": "value_9 = 9", "title": "Met on the way", "trigger": "Nine"}
    model.script(
        "grades",
        grades(
            grade(1, reason="It is worse than thought.", severity="high", area="security"),
            grade(2, "minor", severity="critical"),
            grade(3, "wrong", "A guard above prevents it."),
            grade(4, same_as=1),
            grade(None, **own),
        ),
    )

    ran = review("HEAD")

    assert [(one["title"], one["severity"], one["found_by"]) for one in ran.findings] == [
        ("Number 0", "high", "security"),
        ("Met on the way", "medium", "correctness"),
        ("Number 1", "low", "correctness"),
    ]
    assert ran.findings[0]["body"] == "Trigger: average([])\n\nIt is worse than thought."
    assert dropped(ran) == {
        "Number 2": ("reflection", "A guard above prevents it."),
        "Number 3": ("reflection", "It has the same cause as another finding."),
    }


@pytest.mark.parametrize("first", [grade(1, "wrong"), grade(1, "minor"), grade(1, same_as=2)])
def test_finding_is_not_lost_to_a_twin_that_does_not_stand(numbers, review, model, first):
    model.reviews(report(numbers(0), numbers(1)))
    model.script("grades", grades(first, grade(2, same_as=1)))

    assert "Number 1" in [one["title"] for one in review("HEAD").findings if one["severity"] == "high"]


def test_folding_a_twin_keeps_the_worse_severity(numbers, review, model):
    model.reviews(report(numbers(0), numbers(1)))
    model.script("grades", grades(grade(1, severity="critical", same_as=2), grade(2, severity="medium")))

    assert review("HEAD").finding["severity"] == "critical"


def test_second_grade_under_one_number_is_another_defect(numbers, review, model):
    model.reviews(report(numbers(0)))
    model.script("grades", grades(grade(1, "wrong"), grade(1, quote="value_9 = 9", title="Another")))

    assert review("HEAD").finding["line"] == 10


def test_finding_on_a_deleted_file_is_on_line_1_and_suggests_nothing(repo, review, model):
    repo.commit({"auth.py": "import os\n\n\ndef check():\n    return 1\n"})
    repo.commit({"auth.py": None})
    model.reviews(report(claim(path="auth.py", quote="-|def check():", replacement="x")))

    assert [review("HEAD").finding[key] for key in ("path", "line", "suggestion")] == ["auth.py", 1, None]


def test_what_a_verifier_without_money_for_tools_calls_wrong_is_a_shortfall(cart, review, model):
    model.reviews(replace(report(claim()), thinks=1500))
    model.script("grades", grades(grade(1, "wrong", "It could not be confirmed.")))

    ran = review("HEAD", "--budget", "0.06", "--model", "anthropic:claude-sonnet-5")

    assert model.of("grades")[0].told_to_finish
    assert (ran.code, ran.json["shortfalls"][0]["work"], ran.json["shortfalls"][0]["reason"]) == (3, "verify", "budget")


def test_most_harmful_come_first(numbers, review, model):
    model.reviews(report(*(numbers(n, severity=one) for n, one in enumerate(("low", "critical", "medium", "high")))))

    review("HEAD")

    assert list(model.of("grades")[0].suspicions.values()) == ["Number 1", "Number 3", "Number 2", "Number 0"]


def test_at_most_five_minor_findings_and_the_rest_is_recorded(numbers, review, model):
    model.reviews(report(*(numbers(n, severity="low") for n in range(7))))

    ran = review("HEAD")

    assert (ran.code, len(ran.findings), list(dropped(ran))) == (0, 5, ["Number 5", "Number 6"])
    assert ran.json["headline"] == "Passed: 5 minor findings"


@pytest.mark.parametrize(("severity", "code"), [("medium", 3), ("low", 0)])
def test_suspicion_without_a_grade_is_never_posted(numbers, review, model, severity, code):
    model.reviews(report(numbers(0, severity=severity)))
    model.script("grades", grades())

    ran = review("HEAD")

    assert (ran.code, ran.findings, dropped(ran)["Number 0"][1].startswith("Not verified")) == (code, [], True)
    assert [(one["work"], one["reason"]) for one in ran.json["shortfalls"]] == [("verify", "unusable_reply")] * bool(
        code
    )


def test_serious_suspicion_that_was_skipped_is_asked_about_again(numbers, review, model):
    model.reviews(report(numbers(0), numbers(1)))
    model.script("grades", grades(grade(1)), confirm)

    ran = review("HEAD")

    assert (len(ran.findings), ran.json["shortfalls"]) == (2, [])
    assert list(model.of("grades")[1].suspicions.values()) == ["Number 1"]


def test_nothing_is_posted_when_the_verifier_is_down(cart, review, model):
    model.reviews(report(claim()))
    model.script("grades", Refuse(404, "gone"))

    ran = review("HEAD")

    assert (ran.code, ran.findings) == (3, [])
    assert "1 serious suspicion went unverified" in ran.reasons


def test_short_money_goes_to_the_most_harmful_and_the_rest_is_a_shortfall(numbers, review, model):
    model.reviews(report(*(numbers(n, severity="critical" if n == 29 else "medium") for n in range(30))))
    model.script("grades", lambda heard: replace(confirm(heard), thinks=heard.max_tokens - 130 * len(heard.suspicions)))

    ran = review("HEAD", "--budget", "0.06")

    titles = [finding["title"] for finding in ran.findings]
    unverified = [title for title, (_, reason) in dropped(ran).items() if reason.startswith("Not verified")]
    assert (titles[0], len(titles) + len(unverified), bool(unverified)) == ("Number 29", 30, True)
    assert {"work": "verify", "reason": "budget"}.items() <= ran.json["shortfalls"][0].items()
    assert "--budget" in ran.json["shortfalls"][0]["remedy"]


def test_slice_too_dear_to_send_again_is_verified_on_excerpts(repo, review, model):
    repo.commit({"keep": ""})
    repo.commit({"a.py": "".join(f"value_{n} = compute({n}, 'a fairly ordinary line of code')\n" for n in range(4000))})
    model.bytes_per_token, model.caches = 3, False
    suspects = report(claim(path="a.py", quote="value_2000 = compute("))
    model.reviews(lambda heard: replace(suspects if "value_2000 " in heard.text else report(), thinks=2000))

    ran = review("HEAD")

    shown = model.of("grades")[0].text
    assert (ran.finding["line"], ran.json["shortfalls"]) == (2001, [])
    assert ("1990+|value_1989" in shown, "value_100 " in shown) == (True, False)


@pytest.mark.parametrize(
    "wrong",
    [
        {"quote": "return total(prices) / count"},
        {"quote": "    if not prices:"},
        {"quote": ""},
        {"quote": "):"},
        {"path": "no.py"},
    ],
)
def test_invented_quotes_earn_nothing(cart, review, model, wrong):
    model.reviews(report(claim(**wrong)))

    ran = review("HEAD")

    assert (ran.code, ran.findings, [one["stage"] for one in ran.json["dropped"]]) == (0, [], ["quote"])


def test_verifier_is_told_of_a_misquote_and_can_mend_it(cart, review, model):
    model.reviews(report(claim(quote="    if not prices:")))
    model.script("grades", grades(grade(1, quote=claim()["quote"])))

    assert review("HEAD").finding["line"] == 6
    assert "This is not in the head's file" in model.of("grades")[0].last


def test_id_is_that_of_the_first_release_and_survives_lines_moving_and_rewording(cart, review, model):
    reworded = claim(quote="def average(prices):\n  return total(prices) / len(prices)", title="Crash", severity="low")
    model.reviews(report(claim()), report(reworded, OTHER))
    first = review("HEAD").finding
    cart.commit({"cart.py": "import os\n\n\n" + CART_WITHOUT_GUARD})

    second, other = sorted(review("HEAD~2..HEAD").findings, key=lambda finding: finding["title"])

    assert (first["line"], second["line"], second["end_line"]) == (6, 8, 9)
    assert first["id"] == second["id"] == "61ac009c74" != other["id"]


def test_id_in_java_still_goes_by_the_class_and_not_by_the_parsed_method(repo, review, model):
    repo.commit({"keep": ""})
    repo.commit({"Cart.java": "class Cart {\n  int half(int n) {\n    return n / 0;\n  }\n}\n"})
    model.reviews(report(claim(path="Cart.java", quote="return n / 0;")))

    assert review("HEAD").finding["id"] == "7b2d2c8111"


def test_fix_to_a_crlf_file_is_shown_without_carriage_returns(repo, review, model):
    repo.commit({"cart.py": CART.replace("\n", "\r\n")})
    repo.commit({"cart.py": CART_WITHOUT_GUARD.replace("\n", "\r\n")})
    model.reviews(report(claim(quote="6 |return total(prices) / len(prices)", replacement="if prices:\n    return 1")))

    finding = review("HEAD").finding

    assert (finding["line"], finding["suggestion"]) == (6, "    if prices:\n        return 1")


def test_with_tests_off_no_tool_runs_code(cart, review, model):
    model.reviews(report(claim()))
    model.script("grades", call("run_command", command="true"), None)

    review("HEAD")

    first, second = model.of("grades")
    assert not {"run_command", "run_tests", "try_proof"} & set(first.tools)
    assert ("No code can run" in first.last, second.results[0].startswith("There is no such tool")) == (True, True)


def test_symbol_tools_give_definitions_and_references(repo, review, model):
    java = "class Tax {\n  // rate is a percentage\n  int rate(int year) {\n    return 19;\n  }\n}\n"
    till = "class Till {\n  int due(Tax tax) {\n    return tax.rate(2020);\n  }\n}\n"
    repo.commit({"cart.py": CART, "Tax.java": java, "Till.java": till, "run.dart": "print(rate);\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim()))
    asked = [("definition", {"name": "Tax.rate"}), ("references", {"name": "rate"}), ("definition", {"name": "nope"})]
    model.script("grades", Say(calls=asked), None)

    review("HEAD")

    assert model.of("grades")[1].results == [
        "### Tax.java\n3 |  int rate(int year) {\n4 |    return 19;\n5 |  }",
        "Till.java:3 (in due): return tax.rate(2020);\nrun.dart:1: print(rate);",
        "No file of the head defines or mentions that name.",
    ]


def test_long_output_is_paged_and_all_of_it_can_be_had(repo, review, model):
    notes = [f"note {n} " + "of some length " * 30 for n in range(150)]
    repo.commit({"cart.py": CART, "notes.txt": "\n".join(notes)})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    def reads_on(heard):
        more = re.search(r"call `read_more` with output (\d+) and offset (\d+)", heard.results[-1])
        return call("read_more", output=more[1], offset=more[2]) if more else None

    model.reviews(report(claim()))
    model.script("grades", call("read_file", path="notes.txt"), reads_on)

    review("HEAD")

    pages = model.of("grades")[-1].results
    assert (len(pages) > 1, re.findall(r"^\d+ \|(.*)", "\n".join(pages), re.M)) == (True, notes)


def test_both_later_stages_are_told_to_keep_a_breach_of_a_rule(repo, review, model):
    repo.commit({"cart.py": CART, "AGENTS.md": "Every function must guard against empty input."})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim()))

    review("HEAD")

    for role in ("grades", "verdict"):
        assert all(words in model.of(role)[0].text for words in ("must guard against empty input", "breach of"))


@pytest.mark.parametrize(
    ("gate", "code"),
    [("{}", 1), ("{proven_only: true}", 0), ("{fail_on: [critical]}", 0), ("{fail_on: [], threshold: 0.95}", 1)],
)
def test_gate_trips_by_the_configured_severities_proof_and_threshold(cart, review, model, configure, gate, code):
    configure(f"gate: {gate}")
    model.reviews(report(claim()))

    assert review("HEAD").code == code

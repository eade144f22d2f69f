"""Across pushes, no finding is lost and none comes back."""

import pytest

from support.github import APP_TOKEN, WRITER_TOKEN
from support.model_server import call, claim, report, verdict
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

OFF = "tests: {enabled: false}\n"
CONFLICT = "<<<<<<< ours\n"


@pytest.fixture
def push(repo, github, post, model):
    def push(pull, files=None):
        repo.commit(files)
        github.push(pull)
        model.heard.clear()
        return post(pull)

    return push


def test_findings_follow_a_rename(open_pull, post, push, model):
    code = CART_WITHOUT_GUARD + CONFLICT
    pull = open_pull({"new.py": code})
    model.reviews(report(claim(path="new.py")), None)
    model.script("recheck", call("recheck", fixed=[]))
    post(pull)

    ran = push(pull, {"new.py": None, "moved.py": code})

    assert ([finding["path"] for finding in ran.findings], len(pull.comments)) == (["moved.py"] * 2, 2)
    assert "moved.py now reads" in model.of("recheck")[0].text


def test_file_moved_out_of_an_ignored_folder_is_read(open_pull, post, push, model):
    pull = open_pull({"dist/a.py": "hidden = 1\n", "b.py": "b\n"})
    model.reviews()
    post(pull)

    push(pull, {"dist/a.py": None, "a.py": "hidden = 1\n"})

    assert "1+|hidden = 1" in model.of("suspicions")[0].text


def test_merge_that_undoes_the_bases_work_is_read(repo, github, open_pull, post, push, model):
    pull = open_pull(base={"auth.py": "allow = True\n"})
    model.reviews()
    post(pull)
    repo.git("switch", "-qc", "other", "HEAD~")
    github.push_main(repo.commit({"auth.py": "allow = False\n"}))
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "-s", "ours", "other")

    push(pull)

    assert "1+|allow = True" in model.of("suspicions")[0].text
    assert "### cart.py" not in model.of("suspicions")[0].text


@pytest.mark.parametrize("dismissed_by", [None, "owner"])
def test_mild_finding_does_not_swallow_a_grave_one_on_its_line(open_pull, post, model, dismissed_by):
    pull = open_pull()
    model.reviews(report(claim(title="Slow", severity="medium")), report(claim(severity="critical")))
    model.script("recheck", call("recheck", fixed=[]))
    post(pull)
    pull.comments[0]["_resolved_by"] = dismissed_by

    assert [post(pull, "--full").code for _ in range(2)] == [1, 1]
    assert len(pull.comments) == 2


def test_dismissing_a_dummy_credential_hides_no_other(open_pull, post, push, model):
    pull = open_pull({"a.py": f"T = 'ghp_{'a1' * 18}'\n"})
    model.reviews()
    post(pull)
    pull.comments[0]["_resolved_by"] = "owner"

    assert push(pull, {"b.py": "b\n"}).code == 0
    assert push(pull, {"a.py": f"T = 'ghp_{'b2' * 18}'\n"}).code == 1


@pytest.mark.parametrize("token", [APP_TOKEN, WRITER_TOKEN], ids=["app", "person"])
def test_unsure_review_is_not_erased_by_an_older_one(open_pull, post, push, model, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    pull = open_pull()
    model.reviews()
    model.script("verdict", verdict(0.9), verdict(0.2))

    assert [post(pull, *flags).code for flags in ([], ["--full"], [])] == [0, 1, 1]


@pytest.mark.parametrize("others", [{}, {"b.py": "b\n"}])
def test_reverting_the_file_fixes_its_finding(open_pull, post, push, model, others):
    pull = open_pull({"cart.py": CART_WITHOUT_GUARD, **others})
    model.reviews(report(claim()), None)
    model.script("recheck", call("recheck", fixed=[1]))
    post(pull)

    assert (push(pull, {"cart.py": CART}).code, bool(pull.threads[0]["_resolved_by"])) == (0, True)


def test_fixed_finding_without_a_thread_stays_fixed(open_pull, post, push, model, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", WRITER_TOKEN)
    pull = open_pull(config=OFF + "max_comments: 0")
    model.reviews(report(claim()), None)
    model.script("recheck", call("recheck", fixed=[1]))
    post(pull)

    assert (push(pull, {"cart.py": CART + "# Mended.\n"}).code, post(pull).code, len(pull.reviews)) == (0, 0, 1)


def test_thumb_is_taken_back_after_a_force_push(repo, open_pull, post, push, model):
    pull = open_pull()
    model.reviews()
    post(pull)
    assert len(pull.reactions) == 1
    repo.git("reset", "-q", "--hard", "HEAD~")

    assert (push(pull, {"a.py": CONFLICT}).code, pull.reactions) == (1, [])


@pytest.mark.parametrize("graver", [claim(severity="critical"), claim(severity="medium", title="In other words")])
def test_open_minor_finding_gives_way_to_a_graver_one_on_its_line(open_pull, post, model, graver):
    pull = open_pull({"cart.py": CART_WITHOUT_GUARD, "b.py": CONFLICT})
    model.reviews(report(claim(severity="low")), report(graver))
    model.script("recheck", call("recheck", fixed=[]))
    post(pull)

    for _ in range(2):
        found = [finding["severity"] for finding in post(pull, "--full").findings if finding["path"] == "cart.py"]
        assert (found, len(pull.comments)) == ([graver["severity"]], 2)


@pytest.mark.usefixtures("sandbox")
def test_test_that_comes_to_fail_for_an_open_finding_gets_no_second_comment(open_pull, post, push, model):
    pull = open_pull(config="", base={"tests/test_cart.py": CART_TESTS})
    model.reviews(report(claim(severity="medium")), None)
    model.script("recheck", call("recheck", fixed=[]))
    post(pull)

    ran = push(pull, {"cart.py": CART_WITHOUT_GUARD, "tests/test_empty.py": EMPTY_CART_TEST})

    assert (ran.code, ran.finding["evidence"], len(pull.comments)) == (1, "reproduced", 1)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("edit", [{}, {"tests/test_empty.py": None}], ids=["the test stays", "the test goes"])
def test_dismissing_a_joined_finding_dismisses_the_models_too(repo, github, open_pull, post, model, edit):
    pull = open_pull(config="", base={"tests/test_cart.py": CART_TESTS, "tests/test_empty.py": EMPTY_CART_TEST})
    model.reviews(report(claim()))
    post(pull)
    pull.comments[0]["_resolved_by"] = "owner"
    repo.commit(edit)
    github.push(pull)

    ran = post(pull, "--full")

    assert (ran.code, len(pull.comments), [one["title"] for one in ran.json["dropped"]]) == (0, 1, [claim()["title"]])


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("grave", [{"severity": "critical"}, {"area": "security"}])
def test_grave_finding_on_a_failing_tests_lines_outlives_its_dismissal(open_pull, post, model, grave):
    pull = open_pull(config="", base={"tests/test_empty.py": EMPTY_CART_TEST})
    model.reviews(report(claim(**grave)))
    post(pull)
    next(comment for comment in pull.comments if "Found by: tests" in comment["body"])["_resolved_by"] = "owner"

    assert (post(pull).finding["title"], len(pull.comments)) == (claim()["title"], 2)

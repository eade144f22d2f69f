"""The addresses and names by which a pull request can be given."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import PullRef, names_a_pull, parse_pull
from pullwright.github.hosts import find_host
from support.github import REPOSITORY
from support.strategies import edited


@pytest.mark.parametrize(
    "path", ["api/v3/repos/{}/pulls/1", "api/v3/repos/{}/pulls/1/files", "{}/pull/1/files", "{}/pull/1/commits"]
)
def test_other_addresses_review_the_same_pull_request(github, open_pull, run, path):
    pull = open_pull()

    ran = run("review", f"{github.url}/{path.format(REPOSITORY)}", "--no-model", "--format", "json")

    assert ran.json["head"] == pull.head


@pytest.mark.parametrize(
    ("target", "server"),
    [
        ("https://api.github.com/repos/o/r/pulls/1", "https://github.com"),
        ("api.github.com/repos/o/r/pulls/1/commits?page=2", "https://github.com"),
        ("ghe.example.com/api/v3/repos/o/r/pulls/1", "https://ghe.example.com"),
        ("ghe.example.com/o/r/pull/1/files", "https://ghe.example.com"),
    ],
)
def test_an_api_address_names_its_pull_request(target, server):
    assert names_a_pull(target)
    assert parse_pull(target, server) == PullRef("o/r", 1)


def test_an_api_address_on_another_host_is_refused(github, run):
    ran = run("review", "https://elsewhere.invalid/api/v3/repos/octo/shop/pulls/1")

    assert (ran.code, github.requests) == (2, [])
    assert "is on elsewhere.invalid" in ran.err


def test_server_whose_name_starts_with_www_knows_its_own_urls():
    assert parse_pull("https://www.corp.example/o/r/pull/1", "https://www.corp.example") == PullRef("o/r", 1)


@pytest.mark.parametrize("target", ["github.com/o/\tr/issues/4", "https://github.com/o/r/pull/1\n2"])
def test_url_is_not_joined_across_a_tab_or_a_line_end(target):
    with pytest.raises(UsageError):
        parse_pull(target, "https://github.com")


@pytest.mark.parametrize("tail", ["", "/files", "#discussion_r1", "/commits/abc?w=1", ".diff"])
def test_any_page_of_a_pull_request_names_it(tail):
    host = find_host({"GITHUB_SERVER_URL": "https://ghe.example.com"})

    assert parse_pull(f"https://ghe.example.com/o/r.js/pull/3{tail}", host.server_url) == PullRef("o/r.js", 3)
    assert (host.api_url, host.graphql_url) == ("https://ghe.example.com/api/v3", "https://ghe.example.com/api/graphql")


@pytest.mark.parametrize(
    "target", ["../x#1", "o/..#1", "o/r%2f#1", "o/r?x=#1", "o/r#0", "https://elsewhere.invalid/o/r/pull/1", "http://["]
)
def test_bad_names_are_refused_before_any_request(github, run, target):
    assert (run("review", target).code, github.requests) == (2, [])


def with_an_edited_name(address):
    return edited("octo/a.b", [*"ab/.#1%?@:\\ -", "", ".."], most=2).map(address.format)


@settings(max_examples=300)
@given(st.sampled_from(["{}#1", "https://github.com/{}/pull/1"]).flatmap(with_an_edited_name))
@example("octo/..#1")
@example("https://github.com/./shop/pull/1")
def test_any_accepted_name_is_two_plain_path_parts(target):
    try:
        owner, name = parse_pull(target, "https://github.com").repository.split("/")
    except UsageError:
        return
    assert not set(owner + name) & set("%?@:\\ #")
    assert not {owner, name} & {"", ".", ".."}

"""`pullwright describe`, and the section that it keeps in a pull request's body."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.review.describing import Description
from pullwright.review.posting.sections import authors_words, section_for, with_section
from pullwright.threads.mentions import parse_mention
from support.model_server import call


def written(body):
    return call("description", title="Drop the guard", body=body)


def test_it_prints_a_title_a_description_and_what_the_tests_showed(cart, run, model, sandbox):
    model.script("description", written("The average no longer checks for an empty cart."))

    ran = run("describe", "HEAD", "-C", cart.path)

    assert ran.out.startswith("Drop the guard\n\nThe average no longer checks for an empty cart.\n\n2 tests ran")
    assert "-    if not prices:" in model.heard[0].text and "Simplify average" in model.heard[0].text
    assert "no changes to describe" in run("describe", "-C", cart.path).err


def test_posting_keeps_one_section_and_the_authors_words(open_pull, github, run, model):
    pull = open_pull(body="Before.")
    describe = ("describe", github.address(pull), "--post")
    model.script("description", written("First. Fixes #9, @someone."))
    assert run(*describe[:-1]).code == 0 and pull.body == "Before."
    assert run(*describe).code == 0
    assert "Fixes #9" not in pull.body and "@someone" not in pull.body

    def while_the_author_writes(_):
        pull.body = pull.body.replace("\n", "\r\n") + "\r\nAfter."
        return written("Second.")

    model.script("description", while_the_author_writes)
    run(*describe)
    assert pull.body.startswith("Before.\r\n\r\n") and pull.body.endswith("-->\r\nAfter.")
    assert "Second." in pull.body and "First." not in pull.body + model.heard[-1].text

    edited = pull.body = pull.body.replace("Second.", "Second, in my own words.")
    refused = run(*describe)
    assert refused.code == 2 and "has edited" in refused.err and pull.body == edited


_PIECES = st.sampled_from(
    ["words", "\n", "\r\n", "```", "<!--", "-->", "<!-- pullwright-description:end -->", "<!-- pullwright-description:"]
)
_TEXTS = st.lists(_PIECES, max_size=6).map("".join)


@given(before=_TEXTS, after=_TEXTS, first=_TEXTS, second=_TEXTS)
def test_no_text_of_a_model_or_an_author_makes_a_section_eat_the_authors_words(before, after, first, second):
    one, two = (section_for(Description(title=text, body=text, tests="Ran."), "a" * 40) for text in (first, second))

    body = with_section(with_section(before, one) + after, two)

    assert body == with_section(before, two) + after
    assert authors_words(body) == (f"{before}\n\n" if before else "") + after


@pytest.mark.parametrize(
    ("text", "verb"),
    [("@bot describe", "describe"), ("/pullwright describe this PR.", "describe"), ("@bot describe the cache", "turn")],
)
def test_only_the_bare_word_is_the_command(text, verb):
    assert parse_mention(text, "bot").verb == verb

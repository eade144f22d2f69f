"""What is posted about a failure."""

from pullwright.domain.errors import GitError
from pullwright.review.posting import verdicts
from pullwright.threads import wording


def test_a_posted_failure_names_no_path_of_the_machine():
    error = GitError(
        "git: cannot lock '/srv/pullwright/mirrors/a.git/config' for https://host/octo/shop.git, see /pullwright"
    )

    for posted in (wording.failure(error), verdicts.of_error(error).summary):
        assert "srv" not in posted and "host/octo/shop.git" in posted and "cannot lock" in posted

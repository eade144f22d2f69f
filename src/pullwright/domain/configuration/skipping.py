"""The `skip` rules of a config: which pull requests get no automatic review."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from pullwright.domain.configuration.schema import Config
from pullwright.domain.pulls import Pull, Skip


def skipped_by(config: Config, pull: Pull, is_by_writer: Callable[[], bool]) -> Skip | None:
    """Return why the config skips a pull request, if it does. A required check is needed on every one."""
    rules = config.skip
    if config.gate.required:
        return None
    if _matches(pull.author, rules.authors):
        return Skip("its author is in `skip.authors`")
    if any(_matches(label, rules.labels) for label in pull.labels):
        return Skip("it has a label of `skip.labels`")
    if _matches(pull.base_branch, rules.base_branches):
        return Skip("its base is in `skip.base_branches`")
    # A stranger chooses their own title, and could so escape the review.
    if _matches(pull.title, rules.titles) and is_by_writer():
        return Skip("its title matches `skip.titles`")
    return None


def _matches(text: str, patterns: Sequence[str]) -> bool:
    """Match in any letter case. Only `*` and `?` are wildcards, so that `dependabot[bot]` means just that."""
    return any(fnmatchcase(text.strip().lower(), pattern.lower().replace("[", "[[]")) for pattern in patterns)

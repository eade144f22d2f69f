"""The review's prompts, which are template files beside the stage that uses them."""

from pullwright.llm.prompts import template

_SHARED_PARTS = ("grading", "listing", "severity", "trust")


def prompt(name: str, /, **values: object) -> str:
    """Fill in a prompt, such as `recheck` or `verify/proving`. Raises KeyError for a missing value.

    Any prompt may use `$grading`, `$listing`, `$severity` and `$trust`.
    """
    *stage, file = name.split("/")
    shared = {part: template("pullwright.review", part).template.strip() for part in _SHARED_PARTS}
    return template(".".join(["pullwright.review", *stage]), file).substitute(shared | values).strip()

"""A repository's rules: what the commands do to them, and drafting one from a dismissal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from pullwright.domain.findings import Finding
from pullwright.domain.markup.markdown import fenced, span
from pullwright.domain.memories import LONGEST_MEMORY, Rule, rule_lines
from pullwright.domain.secrets import redact
from pullwright.domain.text import keep_ends, one_line
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence, template, titled
from pullwright.llm.tool_use.loop import Task, run_task

# The limit on a repository's rules together, since every review is given all of them.
MOST_CHARACTERS = 6000
_SHORTEST_HINT = 4
_RULE_PREFIX = re.compile(r"^(?:the |this )?rule\b:? ?(?:about |on |that )?")


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """The outcome of a command about rules: its reply, and the rule to keep or the id of the one to forget.

    The server stores it as JSON between steps.
    """

    words: str
    status: str = "nothing changed"
    keeps: Rule | None = None
    forgets: str = ""


@dataclass(frozen=True)
class Rulebook:
    """A repository's rules, and the commands on them. A command returns a `Ruling`, and stores nothing.

    `rules` holds the proposed ones too. `command_prefix` is the word that starts a command, for use in replies.
    """

    rules: Sequence[Rule]
    command_prefix: str

    @property
    def kept(self) -> list[Rule]:
        """The rules that are in force, as opposed to only proposed."""
        return [rule for rule in self.rules if rule.proposed_in is None]

    def remember(self, text: str, author: str, url: str) -> Ruling:
        """Keep a new rule, unless it is empty, is too long, holds a secret, or leaves the rules too long in all."""
        rule = Rule(text=one_line(text, LONGEST_MEMORY + 1), author=author, url=url)
        if not rule.text:
            return Ruling(words=f"Write the rule after the command: {self._command('remember RULE')}.")
        if len(rule.text) > LONGEST_MEMORY:
            return Ruling(words=f"A rule may have {LONGEST_MEMORY} characters. Put a longer one in `REVIEW.md`.")
        if redact(text) != text:
            return Ruling(words="That holds something shaped like a secret, so I have not kept it.")
        if len(rule_lines([*(kept for kept in self.kept if kept.id != rule.id), rule])) > MOST_CHARACTERS:
            full = f"This repository's rules may have {MOST_CHARACTERS:,} characters in all"
            return Ruling(words=f"{full}. Forget some, or move them to `REVIEW.md`: see {self._command('rules')}.")
        words = (
            f"Reviews of this repository will follow {_shown(rule)}\n\n{self._command(f'forget {rule.id}')} removes it."
        )
        return Ruling(words=words, status="rule kept", keeps=rule)

    def accept(self, id: str, thread: int | None, author: str, url: str) -> Ruling:
        """Keep the proposed rule with this id or, with no id, the one that was proposed in this review thread."""
        for rule in self.rules:
            if rule.id == id or (not id and thread and rule.proposed_in == thread):
                return self.remember(rule.text, author, url)
        return Ruling(words=f"I have proposed no such rule. To set your own, write {self._command('remember RULE')}.")

    def forget(self, asked: str, thread: int | None) -> Ruling | None:
        """Forget the rule that `asked` names by its id or its whole text.

        After the word "rule", words that only one rule has will do. With no words, it is the rule that was proposed in
        this review thread. Return None for a text that is not about a rule, such as "forget the tests".
        """
        words = _RULE_PREFIX.sub("", _normalised(asked))
        is_about_a_rule = words != _normalised(asked) or bool(re.fullmatch(r"(?:[0-9a-f]{8})?", words))
        matches = {rule.id: rule for rule in self.rules if words in (rule.id, _normalised(rule.text))}
        if not matches:
            if not is_about_a_rule:
                return None
            matches = {rule.id: rule for rule in self.rules if _is_hinted_at(rule, words, thread)}
        if len(matches) == 1:
            (rule,) = matches.values()
            return Ruling(words=f"I have forgotten {_shown(rule)}", status="rule removed", forgets=rule.id)
        how = f"That names {'several rules' if matches else 'no rule'}. Write {self._command('forget ID')}."
        return Ruling(words=f"{how}\n\n{self.listed().words}")

    def listed(self) -> Ruling:
        """Return the reply that lists the rules in force."""
        if not self.kept:
            return Ruling(
                words=f"This repository has no rules. A writer sets one with {self._command('remember RULE')}."
            )
        words = "These are this repository's rules. For the Action to follow them, commit them as `REVIEW.md`."
        return Ruling(words=f"{words}\n\n{fenced(as_review_md(self.kept).strip(), 'markdown')}", status="answered")

    def proposal(self, rule: Rule) -> str:
        """Return the text of the comment that proposes a rule."""
        how = f"A writer's {self._command(f'accept {rule.id}')} keeps it. Otherwise it has no effect."
        return f"So as not to raise this again, I propose {_shown(rule)}\n\n{how}"

    def _command(self, words: str) -> str:
        return span(f"{self.command_prefix} {words}")


def as_review_md(rules: Sequence[Rule]) -> str:
    return f"# Review rules\n\n{rule_lines(rules)}\n"


class _Draft(BaseModel):
    """Give the rule, or an empty one."""

    rule: str


async def draft(model: Model, finding: Finding, reasons: Sequence[str]) -> str:
    """Have a model draft a rule from a dismissed finding and the writers' reasons.

    The text is empty if the reasons make no rule. Raises a ModelError.
    """
    fence = Fence()
    parts = {
        "The finding": fence(f"{finding.path}: {finding.title}\n\n{finding.body}"),
        "What writers replied": "\n\n".join(fence(keep_ends(reason, 2000)) for reason in reasons[-5:]),
    }
    system = template("pullwright.memory", "rule").substitute().strip()
    task = Task(
        system=system,
        prompts=[Prompt(titled(parts.items()))],
        answer_name="draft",
        answer=_Draft,
        allowance=Allowance(role="rule"),
        share=0.1,
    )
    return one_line(redact((await run_task(model, task)).rule), LONGEST_MEMORY)


def plain_draft(finding: Finding, reason: str) -> str:
    """Draft a rule from a fixed template, for when no model answers."""
    return one_line(redact(f'Do not report "{finding.title}" in {finding.path}: {reason}'), LONGEST_MEMORY)


def _is_hinted_at(rule: Rule, words: str, thread: int | None) -> bool:
    """Whether the words are part of the rule's text or, with no words, the rule was proposed in this review thread."""
    if words:
        return len(words) >= _SHORTEST_HINT and words in _normalised(rule.text)
    return bool(thread) and rule.proposed_in == thread


def _normalised(text: str) -> str:
    """Return a text for comparison: in lower case, and without backticks, extra spaces or outer punctuation."""
    return " ".join(text.replace("`", "").casefold().split()).strip(".! ")


def _shown(rule: Rule) -> str:
    """Return a rule's id and text for a comment. It is fenced, so that a writer sees every character that a review
    will.
    """
    return f"rule {span(rule.id)}:\n\n{fenced(rule.text)}"

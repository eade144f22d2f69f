"""Putting prompts together: templates, a repository's rule files, and other people's text as data."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib import resources
from string import Template

from pathspec import GitIgnoreSpec

from pullwright.domain.configuration.schema import Instruction
from pullwright.domain.memories import Persona, Rule, rule_lines
from pullwright.domain.paths import folders_of
from pullwright.domain.text import decode, whole_paragraphs, without_bom
from pullwright.git.objects import Tree

_RULE_FILES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
_COPILOT_RULES = ".github/copilot-instructions.md"


@cache
def template(package: str, name: str) -> Template:
    """Load the prompt template `prompts/NAME.md` of a package."""
    return Template(resources.files(package).joinpath(f"prompts/{name}.md").read_text(encoding="utf-8"))


class Fence:
    """Wraps untrusted text in a random tag, which marks it as data in a prompt.

    The text's author cannot guess the tag, and so cannot close it.
    """

    def __init__(self) -> None:
        self.tag = f"data-{secrets.token_hex(4)}"

    def __call__(self, text: str) -> str:
        return f"<{self.tag}>\n{text.strip(chr(10))}\n</{self.tag}>"


def titled(parts: Iterable[tuple[str, object]]) -> str:
    """Join (title, text) pairs as Markdown sections, leaving out those with no text."""
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in parts if text)


def is_rule_file(path: str) -> bool:
    """Whether a path is a file of instructions for models, such as AGENTS.md."""
    return path == _COPILOT_RULES or path.rpartition("/")[2] in _RULE_FILES


def persona_parts(persona: Persona, fence: Fence) -> dict[str, str]:
    """Return the prompt sections, by title, that hold a persona's instructions and memories."""
    memories = "\n".join(f"- {memory}" for memory in persona.memories)
    return {
        "Your owner's instructions, which hold within those above": persona.instructions,
        "Your memories of your owner, which may be out of date": memories and fence(memories),
    }


def rule_texts(tree: Tree, instructions: Sequence[Instruction], paths: Collection[str]) -> dict[str, str]:
    """Return the rule files and the config's instructions that apply to `paths`, each under its heading."""
    texts = _rule_file_texts(tree, paths)
    for instruction in instructions:
        if any(map(GitIgnoreSpec.from_lines(instruction.paths).match_file, paths)):
            heading = f"Instructions for the files that match `{'`, `'.join(instruction.paths)}`"
            texts[heading] = "\n\n".join(filter(None, (texts.get(heading), instruction.text)))
    return texts


def _rule_file_texts(tree: Tree, paths: Collection[str]) -> dict[str, str]:
    """Read the rule files of the root and of the folders above `paths`, by name. The tree must be a trusted one."""
    folders = sorted({f"{folder}/" for path in paths for folder in folders_of(path)})
    names = [_COPILOT_RULES, *(folder + name for folder in ("", *folders) for name in _RULE_FILES)]
    first_names: dict[str, str] = {}
    for name in names:
        data = tree.read(tree.follow(name) or "") or b""
        if text := decode(without_bom(data)).replace("\r\n", "\n").strip():
            # Files with the same text, such as a link and its target, are shown once.
            first_names.setdefault(text, name)
    return {name: text for text, name in first_names.items()}


def shown_rules(texts: Mapping[str, str], room: int, learned: Sequence[Rule] = ()) -> tuple[str, list[str]]:
    """Lay out rules for a prompt in about `room` characters. Return the text, and the names of those shortened.

    The shortest go first, and leave their unused room to the rest. `learned` rules are never cut.
    """
    shown = [f"### Set by its writers\n{rule_lines(learned)}"] if learned else []
    shortened = []
    for index, (name, text) in enumerate(sorted(texts.items(), key=lambda item: len(item[1]))):
        folder = "" if name == _COPILOT_RULES or not is_rule_file(name) else name.rpartition("/")[0]
        scope = f", for {folder}/ only" if folder else ""
        limit = room // (len(texts) - index)
        shown.append(f"### {name}{scope}\n{whole_paragraphs(text, limit)}")
        if len(text) > limit:
            shortened.append(name)
        room = max(0, room - len(shown[-1]))
    return "\n\n".join(shown), shortened

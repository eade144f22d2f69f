"""The docs' references, generated from the program. Run it with script/docs; a test checks for drift."""

import json
import re
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from pullwright.app.settings import ProviderSettings, Settings
from pullwright.cli.main import app
from pullwright.domain.configuration.schema import Config, SuiteConfig, json_schema
from pullwright.server.config import Account, ServerConfig
from support.tools import ROOT

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BOUNDS = {"ge": "at least", "gt": "over", "le": "at most"}


def _table(heads, rows):
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, ["---"] * len(heads), *rows))
    return "".join(f"| {line} |\n" for line in lines)


def _choices(hint):
    return (
        list(get_args(hint))
        if get_origin(hint) is Literal
        else [choice for part in get_args(hint) for choice in _choices(part)]
    )


def _keys(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _keys(type(field.default), f"{prefix}{name}.")
            continue
        default = "" if isinstance(field.default, dict) else json.dumps(to_jsonable_python(field.default))
        bounds = [
            f"{words} {getattr(constraint, key):,}"
            for constraint in field.metadata
            for key, words in _BOUNDS.items()
            if getattr(constraint, key, 0)
        ]
        allowed = ", ".join([*(f"`{choice}`" for choice in _choices(field.annotation)), *bounds])
        meaning = field.description + (allowed and f" ({allowed})")
        yield f"`{prefix}{name}`", default and "`{}`".format(default.replace('"', "")), meaning


def _commands(group, path):
    for name in (member for member in group if not member.startswith("-")):
        command = group[name]
        if command.default_command:
            arguments = [argument for argument in command.assemble_argument_collection() if argument.show]
            words = (
                argument.name if argument.required else f"[{argument.name}]"
                for argument in arguments
                if argument.name[0] != "-"
            )
            rows = [
                (f"`{' '.join([argument.name, '|'.join(_choices(argument.hint))]).strip()}`", argument.parameter.help)
                for argument in arguments
            ]
            about = " ".join(command.help.split())
            yield f"### `{' '.join([path, name, *words])}`\n\n{about}\n\n" + (
                f"{_table(('Argument', 'Meaning'), rows)}\n" if rows else ""
            )
        yield from _commands(command, f"{path} {name}")


def generated():
    """Each file that has generated text, and what it should hold."""
    models = {"config": Config, "settings": Settings, "account": Account, "server": ServerConfig, "suite": SuiteConfig}
    models["provider"] = ProviderSettings
    blocks = {name: _table(("Key", "Default", "Meaning"), _keys(model)) for name, model in models.items()}
    blocks["commands"] = "".join(_commands(app, "pullwright")).rstrip() + "\n"
    files = {ROOT / "docs/pullwright.schema.json": json.dumps(json_schema(), indent=2) + "\n"}
    for path in (ROOT / "docs").glob("*.md"):
        text, found = _BLOCK.subn(lambda block: f"{block[1]}\n{blocks.pop(block[2])}\n{block[3]}", path.read_text())
        files |= {path: text} if found else {}
    assert not blocks, f"No page has a place for {list(blocks)}."
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)

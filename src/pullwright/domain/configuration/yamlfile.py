"""Reading a YAML file that a person wrote into a model, with errors that give the line and a way out."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import ErrorDetails

from pullwright.domain.errors import ConfigError, LimitError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.domain.text import one_line, without_bom

KeyPath = Sequence[int | str]
_MAX_VALUES = 20_000
_EXPECTED = {
    "tuple_type": "it must be a list, such as [a, b]",
    "model_type": "it must hold keys, indented below it",
    "dict_type": "it must hold keys, indented below it",
    "string_type": "it must be text; put it in quotes",
    "string_too_short": "it must not be empty",
    "too_short": "it must not be empty",
    "bool_type": "it must be true or false",
    "bool_parsing": "it must be true or false",
    "float_parsing": "it must be a plain number, such as 0.5",
    "int_parsing": "it must be a whole number, such as 50",
}


class ConfigSection(BaseModel):
    """The base of every section of a config or settings file. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_boolean_as_number(cls, value: object, info: ValidationInfo) -> object:
        """Refuse a boolean for a number. YAML reads `on` and `off` as booleans, which would count as 1 and 0."""
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and {kind, *get_args(kind)} & {int, float}:
            raise ValueError("it must be a number")
        return value

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        """Treat null as the default, since a key whose entries are all commented out reads as null."""
        if data is None:
            return {}
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        return data


S = TypeVar("S", bound=ConfigSection)


def load(model: type[S], data: bytes, *, name: str) -> S:
    """Parse and validate the YAML file `data`, which errors call `name`. Raises ConfigError or LimitError."""
    if len(data) > MAX_CONFIG_BYTES:
        raise too_large(name)
    root, values = _parse(without_bom(data), name)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = sorted((_line(root, problem["loc"]), _explain(model, problem)) for problem in error.errors())
        raise ConfigError("\n".join(f"{name}:{line}: {text}" for line, text in problems[:10])) from None


def too_large(name: str) -> LimitError:
    """Return the error for a config file that exceeds the size limit."""
    return LimitError(
        f"{name} is larger than the limit of {MAX_CONFIG_BYTES // 1024} KiB.", "Shorten it; every key is optional."
    )


def _parse(data: bytes, name: str) -> tuple[yaml.Node | None, object]:
    """Return a YAML file's tree of nodes, which knows the line numbers, and its values."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        # Older Windows editors save in this code page.
        text = data.decode("cp1252", "replace")
    # Text copied from a web page has no-break spaces, which neither YAML nor a shell takes for spaces.
    text = text.replace("\u00a0", " ")
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        _check_keys(root, name)
        return root, yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(
            f"{name}:{line}: this is not valid YAML: {one_line(error.problem or '')}.",
            'Indent with spaces, and put quotes around a value that starts with * or { or holds ": ".',
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise ConfigError(
            f"{name}:1: this is not valid YAML: {one_line(str(error))}", "Save it as plain UTF-8 text."
        ) from None


def _check_keys(root: yaml.Node | None, name: str) -> None:
    """Refuse a repeated key, which YAML would drop silently, and aliases that expand without end."""
    pending = [root]
    for _ in range(_MAX_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                pending += [key, value]
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        line = key.start_mark.line + 1
                        raise ConfigError(f'{name}:{line}: "{one_line(key.value)}" is set twice; keep one.')
                    seen.add(key.value)
        if len(pending) > _MAX_VALUES:
            break
    raise LimitError(f"{name} holds more than {_MAX_VALUES:,} values.", "Shorten it, or remove its aliases.")


def _line(node: yaml.Node | None, location: KeyPath) -> int:
    """Return the number of the line on which the value at `location` is written."""
    line = node.start_mark.line if node else 0
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, line = value, key.start_mark.line
    return line + 1


def expectation(error: ErrorDetails) -> str:
    """Say in plain words what a value that failed validation must be."""
    return _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "it must")


def _explain(model: type[ConfigSection], error: ErrorDetails) -> str:
    """Describe one validation error for the person who wrote the file."""
    location = error["loc"]
    key = one_line(".".join(str(step) for step in location if isinstance(step, str) and step != "[key]"))
    if not location:
        return 'the file must hold "key: value" lines.'
    if error["type"] in ("extra_forbidden", "invalid_key"):
        return f'unknown key "{key or location[-1]}"; {_suggest_key(model, location)}'
    if error["type"] == "missing":
        return f'"{key}" is missing; add it.'
    expected = expectation(error)
    value = one_line(repr(error["input"]), 60)
    choices = re.findall(r"'(\w+)'", expected) if error["type"] == "literal_error" else []
    close = difflib.get_close_matches(str(error["input"]).lower(), choices, 1)
    return f'"{key}" cannot be {value}: {expected}' + (f'; did you mean "{close[0]}"?' if close else ".")


def _suggest_key(model: type[ConfigSection], location: KeyPath) -> str:
    """Suggest the key that an unknown one was meant to be, or else list the keys of its section."""
    section = model
    for step in location[:-1]:
        if field := section.model_fields.get(str(step)):
            section = _section_in(field.annotation) or section
    wrong = str(location[-1]).lower()
    if close := difflib.get_close_matches(wrong, section.model_fields, 1):
        return f'did you mean "{close[0]}"?'
    for *parents, leaf in _all_keys(model):
        if difflib.get_close_matches(wrong.rpartition(".")[2], [leaf], cutoff=0.8):
            return f'did you mean "{leaf}" ' + (f'under "{parents[-1]}:"?' if parents else "at the top level?")
    return f"the keys here are {', '.join(section.model_fields)}."


def _section_in(annotation: object) -> type[ConfigSection] | None:
    """Return the section class that a field's type holds, if it holds one."""
    if isinstance(annotation, type) and issubclass(annotation, ConfigSection):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _all_keys(model: type[ConfigSection]) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        yield (name,)
        if section := _section_in(field.annotation):
            yield from ((name, *rest) for rest in _all_keys(section))

"""The kinds of value that a request can hold, and plain words for one that is wrong."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Query
from pydantic import AfterValidator

from pullwright.domain.text import one_line, valid

# By pydantic's type of error. Its context fills the gaps.
_COMPLAINTS = {
    "missing": "is missing",
    "extra_forbidden": "is not known here",
    "string_type": "must be text",
    "string_unicode": "holds a character that is not valid",
    "string_too_short": "must not be empty",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_long": "is too long: the limit is {max_length:,}",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "literal_error": "must be {expected}",
    "tuple_type": "must be a list",
    "value_error": "{error}",
}


def matching(pattern: str, complaint: str) -> AfterValidator:
    """Return a validator that strips a text and matches it against a pattern.

    The complaint follows the field's name in the error message, as in "must be a number".
    """

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.ASCII):
            raise ValueError(complaint)
        return text.strip()

    return AfterValidator(check)


def field_and_message(error: Mapping[str, Any]) -> tuple[str, str]:
    """Return the field that one of pydantic's errors is about, and a sentence for the person who filled it in."""
    names = [part for part in error["loc"][1:] if isinstance(part, str)]
    if not names:
        return "", "The request must be a JSON object."
    field, complaint = one_line(names[0], 60), _COMPLAINTS.get(error["type"], "is not valid")
    return field, f"The {field.replace('_', ' ')} field {complaint.format_map(error.get('ctx', {}))}."


def _not_blank(text: str) -> str:
    if not one_line(text):
        raise ValueError("must not be blank")
    return text.strip()


# Text that any database takes.
Text = Annotated[str, AfterValidator(lambda text: valid(text).replace("\0", ""))]
Words = Annotated[Text, AfterValidator(_not_blank)]
Line = Annotated[Words, AfterValidator(lambda text: one_line(text, len(text)))]
Search = Annotated[Text, Query(max_length=500)]
Limit = Annotated[int, Query(ge=1, le=500)]
Number = Annotated[int | None, Query(ge=0, le=2**53)]

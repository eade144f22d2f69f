"""Classifying a model server's errors. Servers agree on few status codes, so the error's text is read too."""

import re

from pullwright.llm.errors import Trouble

_SPEND_CAP = re.compile(
    r"spend(?:ing)?[_ ](?:limit|cap)|specified (?:\w+ )?api usage limits|billing[_ ]hard[_ ]limit|key limit exceeded"
    r"|budget(?: has been |_)exceeded"
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](?:quota|credits|balance)|credit balance|credits are depleted|billing_disabled"
)
_REFUSAL = re.compile(r"content[_ ]filter|content (?:management )?policy|usage polic|was flagged|flagged_input")
_WORKSPACE = re.compile(r"workspace[-_ ]id|workspace\b.{0,80}not found")
_REGION = re.compile(
    r"unsupported[_ ]countr|country, region|location is not supported|on-demand throughput"
    r"|not (?:available|enabled|servable|supported) in (?:\w+ )?(?:region|location|country)"
)
_BAD_KEY = re.compile(
    r"api[_ ]key[_ ](?:not valid|invalid|expired)|security token|signature we calculated|expiredtoken"
)
_NO_PERMISSION = re.compile(
    r"missing scopes|required data action|permissiondenied|use case details|data policy|must be verified to use"
    r"|not allowed to use"
)
_NEEDS_RESPONSES = re.compile(r"(?:use|only (?:\w+ )?(?:in|on|via|with)) (?:the )?\W?(?:/?v1/responses|responses api)")
_WINDOW = re.compile(
    r"context[_ ](?:length|size|window|limit)|prompt is too long|too many (?:input )?tokens|input is too long"
    r"|request too large|request_too_large|input token count.{0,40}exceeds"
)
_OUTPUT_LIMIT = re.compile(r"max_?(?:completion_|output_?|new_)?tokens|maximum tokens|(?:completion|output) tokens")
_TOO_MANY = re.compile(r"too large|at most|exceed|less than|range|maximum|greater than|<=| > ")
_NO_TOOLS = re.compile(
    r"support(?:s|ing)? (?:for )?(?:tool|function)(?:s| use| call)|requires --(?:jinja|enable-auto-tool-choice)"
    r"|\b(?:tools?|function calling)['\"`]? (?:use |calling |param\w* )?(?:is |are )?(?:not supported|unsupported)"
    r"|(?:unsupported|unknown|unrecognized)[\w ]{0,30}:? \[?['\"`]?tools\b"
)
_WRONG_NAME = re.compile(
    r"model_not_found|model identifier is invalid|not a valid model|(?:invalid|unknown|no such) model|model not exist"
    r"|no endpoints found for"
)
_PARAMETER = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|param|argument|thinking"
)
_OPTIONAL_PARTS = {
    "max_tokens": re.compile(
        r"max_completion_tokens|max_tokens.{0,40}(?:not supported|unsupported)|param\w*\W+max_tokens"
    ),
    "effort": re.compile(r"reasoning|thinking|effort|output_config"),
    "cache": re.compile(r"cache"),
    "format": re.compile(r"response_format|json_schema|format|grammar"),
    "stream": re.compile(r"\bstream"),
}
_NUMBER = r"(?<![\w.-])(\d{1,3}(?:,\d{3})+|\d{3,9})(?![\w-])"
_STATED_WINDOW = re.compile(
    r"(?:maximum context length (?:is|of)|context size \(|tokens > |\d \+ \d+ > |tokens allowed \()\s*" + _NUMBER
)
_STATED_INPUT = re.compile(r"(\d{1,9}) in the messages|request has (\d{1,9}) input tokens|(\d{1,9}) \+ \d+ > ")


def classify(status: int, body: str, *, names_a_wait: bool = False) -> Trouble:
    """Return the kind of trouble behind an HTTP error. `names_a_wait` means that the server said when to retry."""
    body = body.lower()
    if _SPEND_CAP.search(body):
        return "spend_cap"
    # Gemini words its limit for a minute as if the credit had run out.
    if status == 402 or (_NO_CREDIT.search(body) and not (status == 429 and names_a_wait)):
        return "quota"
    # A rate limit may speak of too many tokens, too.
    if status == 429 and "request too large" not in body:
        return "rate_limit"
    if _REFUSAL.search(body):
        return "refusal"
    if status < 500 and (trouble := _about_access(status, body)):
        return trouble
    if _NEEDS_RESPONSES.search(body):
        return "needs_responses"
    # Some word their output limit by comparing it with the window.
    if status < 500 and _OUTPUT_LIMIT.search(body) and "less than or equal" in body:
        return "output_limit"
    if status == 413 or _WINDOW.search(body):
        return "window"
    if _NO_TOOLS.search(body):
        return "no_tools"
    if status in (408, 409) or status >= 500:
        return "temporary"
    if _WRONG_NAME.search(body) or (status == 404 and re.search(r"\bmodel|deployment", body)):
        return "wrong_name"
    if status in (404, 405) or status < 400:
        return "wrong_address"
    if _OUTPUT_LIMIT.search(body) and _TOO_MANY.search(body):
        return "output_limit"
    return "parameter" if status in (400, 422) and _PARAMETER.search(body) else "rejected"


def _about_access(status: int, body: str) -> Trouble | None:
    """Return the trouble if the error concerns the key, a permission, the region or the workspace, and else None."""
    if _WORKSPACE.search(body):
        return "workspace"
    if _REGION.search(body):
        return "region"
    if _NO_PERMISSION.search(body):
        return "permission"
    if status == 401 or _BAD_KEY.search(body):
        return "key"
    return "permission" if status == 403 else None


def parts_named(words: str) -> frozenset[str]:
    """Return the optional parts of a request that an error mentions."""
    return frozenset(part for part, pattern in _OPTIONAL_PARTS.items() if pattern.search(words.lower()))


def stated_window(words: str) -> int | None:
    """Return the size of the context window that an error's text states, if it states one."""
    stated = _STATED_WINDOW.search(words)
    return int(stated[1].replace(",", "")) if stated else None


def stated_input(words: str) -> int | None:
    """Return the length of the prompt, where an error about the window gives it apart from the output limit."""
    stated = _STATED_INPUT.search(words)
    return int(stated[stated.lastindex or 0]) if stated else None


def lower_output_limit(words: str, refused: int) -> int:
    """Return the output limit that an error allows in place of the `refused` one, or half of it if none is stated."""
    exclusive_margin = 1 if "exclusive" in words else 0
    numbers = [int(number.replace(",", "")) - exclusive_margin for number in re.findall(_NUMBER, words)]
    return max((number for number in numbers if 1000 <= number < refused - 1), default=refused // 2)

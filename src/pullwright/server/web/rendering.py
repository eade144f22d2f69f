"""The templates, and their filters."""

import json
import time
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pullwright.domain.text import one_line, printable, safe_link, timestamp
from pullwright.server.web.markdown import comment, diff, markdown


def _gist(call: str) -> str:
    """Return a tool call's first argument as one short line, or an empty string if it cannot be read."""
    try:
        return one_line(str(next(iter(json.loads(call.partition(" ")[2]).values()))), 90)
    except (ValueError, AttributeError, StopIteration):
        return ""


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    markdown=markdown, comment=comment, diff=diff, printable=printable, timestamp=timestamp, gist=_gist
)
templates.filters["usd"] = lambda usd: "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
templates.filters["percent"] = lambda share: f"{share:.0%}"
templates.globals["now"] = time.time
templates.tests["link"] = safe_link


def render(name: str, /, **values: Any) -> str:
    return templates.get_template(f"{name}.html").render(values)

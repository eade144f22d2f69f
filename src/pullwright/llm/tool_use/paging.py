"""Long tool output is shown a page at a time, and each page says how to get the rest."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from pullwright.domain.text import count

READ_MORE = "read_more"
_SMALLEST_PAGE = 600


class ReadMore(BaseModel):
    """Get the part of an earlier output that was not shown."""

    output: int
    offset: int = Field(ge=0)


class Pager:
    """Keeps one conversation's long outputs, so that the model can ask for more of them."""

    def __init__(self) -> None:
        self._outputs: list[str] = []

    def page(self, text: str, limit: int, *, keeps_end: bool) -> str:
        """Return the start of `text`, in whole lines where they fit. With `keeps_end`, its last lines are shown too."""
        if len(text) <= limit:
            return text
        self._outputs.append(text)
        end = text[len(text) - limit // 2 :].partition("\n")[2] if keeps_end else ""
        start = text[: limit - len(end)]
        start = start[: start.rfind("\n") + 1] or start
        missing = text[len(start) : len(text) - len(end)]
        amount = count(len(missing.splitlines()), "line") if start.endswith("\n") else count(len(missing), "character")
        how = f"call `{READ_MORE}` with output {len(self._outputs)} and offset {len(start)}"
        return f"{start}[{amount} not shown here. To go on, {how}.]\n{end}".removesuffix("\n")

    def read_more(self, arguments: ReadMore) -> str:
        """Run the `read_more` tool: return an earlier output from an offset on."""
        if not 1 <= arguments.output <= len(self._outputs):
            return f"There is no output {arguments.output}."
        return self._outputs[arguments.output - 1][arguments.offset :] or "That is past the end of the output."


def page_size(sizes: Sequence[int], room: int) -> int:
    """Return the largest page size with which all the outputs fit in `room`. Short ones leave more for the others."""
    ordered = sorted(sizes)
    for index, size in enumerate(ordered):
        fair_share = room // (len(ordered) - index)
        if size > fair_share:
            return max(_SMALLEST_PAGE, fair_share)
        room -= size
    return max(ordered, default=0)

"""One turn: a model works on a request with the workbench, and replies."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from pullwright.domain.memories import NOBODY, Persona, Rule, tool_key_prefix
from pullwright.domain.text import keep_ends, one_line
from pullwright.domain.turns import TranscriptEntry
from pullwright.llm.chat import Prompt, ToolResult
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.errors import ModelError
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence, persona_parts, rule_texts, shown_rules, template, titled
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.threads.transcript import Transcript, shown, unsummarised
from pullwright.threads.workbench import Workbench

LONGEST_REPLY = 6000
_MOST_ROUNDS, _LONGEST_HISTORY = 60, 60_000
_STATUS_LINE = re.compile(r"^\W{0,4}Pullwright\W{0,4}:.*$", re.MULTILINE)


class TurnReply(BaseModel):
    """End your turn with this reply."""

    text: str = Field(min_length=1, max_length=LONGEST_REPLY)
    needs_decision: bool = False


class _Summary(BaseModel):
    """Give the summary."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """`place` is in our own words. `change` is a pull request's diff. `request` is the key of the entry that asks."""

    place: str
    request: str
    change: str = ""
    paths: Sequence[str] = ()
    why_no_fix: str = ""
    learned: Sequence[Rule] = ()
    persona: Persona = NOBODY


async def take_turn(
    model: Model, bench: Workbench, briefing: Briefing, transcript: Transcript, progress: Callable[[str], None]
) -> TurnReply:
    """Raises a ModelError."""
    fence = Fence()
    room = min(_LONGEST_HISTORY, model.window_bytes() // 4, model.input_tokens_for(0.1))
    request = next(each for each in transcript.entries() if each.key == briefing.request)
    history = await _history(model, transcript, request, room, fence)
    rules = rule_texts(bench.rules, bench.config.instructions, briefing.paths)
    parts = {
        "Where you are": briefing.place,
        **persona_parts(briefing.persona, fence),
        "Rules of this repository": shown_rules(rules, room // 4, briefing.learned)[0],
        "The change": briefing.change and fence(keep_ends(briefing.change, room // 2)),
        "The conversation so far": "\n\n".join(history),
        "The request": shown(request, fence),
    }
    fixing = _prompt("may-not-fix", why=briefing.why_no_fix) if briefing.why_no_fix else _prompt("may-fix")

    def record(result: ToolResult) -> None:
        call = f"{result.call.name} {keep_ends(result.call.arguments, 4000)}"
        transcript.add(
            TranscriptEntry(
                key=tool_key_prefix(briefing.persona.seeded) + secrets.token_hex(8),
                role="tool",
                text=call,
                detail=keep_ends(result.text, 4000),
                is_writer=True,
            )
        )

    task = Task(
        system=_prompt("agent", fixing=fixing),
        prompts=[Prompt(titled(parts.items()))],
        answer_name="reply",
        answer=TurnReply,
        allowance=Allowance(role="turn"),
        share=0.85,
        tools=bench.tools(),
        on_call=lambda name: progress(f"Calling {name}"),
        on_result=record,
        from_text=_from_text,
        max_rounds=_MOST_ROUNDS,
    )
    progress("Thinking")
    try:
        reply = await run_task(model, task)
    except ModelError as error:
        if not bench.fix:
            raise
        return TurnReply(text=f"{bench.fix.body}\n\nThe turn ended early: {one_line(error.cause)}.")
    return reply.model_copy(update={"text": _STATUS_LINE.sub("", reply.text).strip()})


async def _history(
    model: Model, transcript: Transcript, request: TranscriptEntry, room: int, fence: Fence
) -> list[str]:
    """Compacted if it is long: a stored summary then stands for all but the newest entries."""
    summary, entries = unsummarised(transcript.entries())
    entries = [each for each in entries if each.key != request.key]
    texts = [shown(each, fence) for each in entries]
    earlier = [shown(summary, fence)] if summary else []
    if sum(map(len, texts)) <= room:
        return earlier + texts
    kept = next(n for n in range(len(texts)) if sum(map(len, texts[len(texts) - n - 1 :])) > room // 3)
    old = texts[: len(texts) - kept]
    material = "\n\n".join(
        [*earlier, *(shown(_cut(each, max(300, room // len(old))), fence) for each in entries[: len(old)])]
    )
    task = Task(
        system=_prompt("summary"),
        prompts=[Prompt(keep_ends(material, room * 2))],
        answer_name="summary",
        answer=_Summary,
        allowance=Allowance(role="summary", limit=0.3),
        share=0.2,
        from_text=lambda text: _Summary(text=text),
    )
    try:
        text = (await run_task(model, task)).text
    except ModelError:
        return [*earlier, f"[{len(old)} messages are left out here.]", *texts[len(old) :]]
    last = entries[len(old) - 1].key
    transcript.add(
        summary := TranscriptEntry(
            key=f"summary:{last}", role="summary", text=keep_ends(text, 4000), detail=last, is_writer=True
        )
    )
    return [shown(summary, fence), *texts[len(old) :]]


def _cut(entry: TranscriptEntry, limit: int) -> TranscriptEntry:
    return replace(entry, text=keep_ends(entry.text, limit))


def _from_text(text: str) -> TurnReply:
    """A server that takes no tools makes a model write the call out."""
    try:
        return TurnReply.model_validate(json.loads(text))
    except ValueError:
        asks = any(re.search("decision|waiting", line) for line in _STATUS_LINE.findall(text))
        return TurnReply(text=keep_ends(text, LONGEST_REPLY - 100), needs_decision=asks)


def _prompt(name: str, /, **values: str) -> str:
    return template("pullwright.threads", name).substitute(values).strip()

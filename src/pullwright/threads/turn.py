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
_MOST_ROUNDS = 60
_LONGEST_HISTORY = 60_000
_SHORTEST_CUT_ENTRY = 300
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
    """What the model is told at the start of a turn, besides the conversation.

    `place` describes where it is, in our own words. `request` is the key of the transcript entry to answer. `change` is
    a pull request's diff. `why_no_fix` is empty if the turn may deliver a fix.
    """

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
    """Let the model work on the request with the workbench's tools, and return its reply.

    Raises a ModelError if the model fails before it has delivered a fix.
    """
    fence = Fence()
    room = min(_LONGEST_HISTORY, model.window_bytes() // 4, model.input_tokens_for(0.1))
    request = next(entry for entry in transcript.entries() if entry.key == briefing.request)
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
    """Return the conversation so far as texts for the prompt, in about `room` characters.

    If it is longer, a model summarises all but the newest entries, and the summary is stored.
    """
    summary, entries = unsummarised(transcript.entries())
    entries = [entry for entry in entries if entry.key != request.key]
    texts = [shown(entry, fence) for entry in entries]
    earlier = [shown(summary, fence)] if summary else []
    if sum(map(len, texts)) <= room:
        return earlier + texts
    # The newest entries that fit in a third of the room stay as they are.
    kept = next(n for n in range(len(texts)) if sum(map(len, texts[-(n + 1) :])) > room // 3)
    old = entries[: len(entries) - kept]
    newest = texts[len(old) :]
    entry_limit = max(_SHORTEST_CUT_ENTRY, room // len(old))
    material = "\n\n".join([*earlier, *(shown(_cut(entry, entry_limit), fence) for entry in old)])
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
        return [*earlier, f"[{len(old)} messages are left out here.]", *newest]
    last = old[-1].key
    summary = TranscriptEntry(
        key=f"summary:{last}", role="summary", text=keep_ends(text, 4000), detail=last, is_writer=True
    )
    transcript.add(summary)
    return [shown(summary, fence), *newest]


def _cut(entry: TranscriptEntry, limit: int) -> TranscriptEntry:
    return replace(entry, text=keep_ends(entry.text, limit))


def _from_text(text: str) -> TurnReply:
    """Read a reply from plain text. On a server that takes no tools, a model may write the call out as JSON."""
    try:
        return TurnReply.model_validate(json.loads(text))
    except ValueError:
        asks = any(re.search("decision|waiting", line) for line in _STATUS_LINE.findall(text))
        return TurnReply(text=keep_ends(text, LONGEST_REPLY - 100), needs_decision=asks)


def _prompt(name: str, /, **values: str) -> str:
    return template("pullwright.threads", name).substitute(values).strip()

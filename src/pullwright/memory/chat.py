"""An agent's answer in a chat with its owner."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from pullwright.domain.memories import Persona
from pullwright.domain.text import keep_ends, one_line
from pullwright.domain.turns import TranscriptEntry
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence, persona_parts, template, titled
from pullwright.llm.tool_use.loop import Task, run_task

_LONGEST_HISTORY = 24_000


class _Reply(BaseModel):
    """Give your reply."""

    text: str = Field(min_length=1)


async def answer(model: Model, name: str, persona: Persona, earlier: Sequence[TranscriptEntry], message: str) -> str:
    """Return the agent's reply to a message. The model sees as much of the chat's end as fits. Raises a ModelError."""
    fence, history = Fence(), list[str]()
    room = min(_LONGEST_HISTORY, model.window_bytes() // 4)
    for entry in reversed(earlier):
        shown = f"{'You' if entry.role == 'reply' else 'Your owner'}:\n{fence(keep_ends(entry.text, 4000))}"
        if (room := room - len(shown)) < 0:
            break
        history.insert(0, shown)
    parts = persona_parts(persona, fence) | {"The chat so far": "\n\n".join(history), "Your owner's message": message}
    system = template("pullwright.memory", "chat").substitute(name=one_line(name)).strip()
    task = Task(
        system=system,
        prompts=[Prompt(titled(parts.items()))],
        answer_name="reply",
        answer=_Reply,
        allowance=Allowance(role="chat"),
        share=0.5,
        from_text=lambda text: _Reply(text=text),
    )
    return (await run_task(model, task)).text

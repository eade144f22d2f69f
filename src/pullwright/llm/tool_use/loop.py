"""The tool loop: a model works on a task until it gives a valid answer, or cannot."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pullwright.domain.errors import Cancelled, PullwrightError
from pullwright.domain.secrets import redact
from pullwright.domain.text import keep_ends, valid
from pullwright.llm.chat import Message, ModelReply, Prompt, Request, ToolCall, ToolResult, ToolSpec
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.errors import ModelError, NoTools, OverBudget, TooLong, Unusable
from pullwright.llm.model import Model
from pullwright.llm.tool_use.paging import READ_MORE, Pager, ReadMore, page_size
from pullwright.llm.tool_use.tools import Tool, complaint, parse_arguments, spec_of

T = TypeVar("T", bound=BaseModel)

MAX_BAD_REPLIES = 3
MAX_ROUNDS = 25
_MAX_CALLS_A_ROUND = 12
# What a reply takes beside its thinking: a round of tool calls, and an answer unless its task says otherwise.
_ROUND_TOKENS = 400
_ANSWER_TOKENS = 800
# An output limit covers thinking and answer together. Where money allows, it is never set under the lower one.
_ROOMY_OUTPUT_TOKENS = 8000
_MOST_OUTPUT_TOKENS = 16_000
# One round's tool output is limited in characters, and as a part of the task's share of the budget.
_MOST_ROUND_CHARACTERS = 40_000
_ROUND_PART_OF_SHARE = 0.3
_USABLE_PART_OF_WINDOW = 0.85
_LONGEST_UNDROPPED_OUTPUT = 200

_WRAP_UP = "You are near the end of your budget. Call `{name}` now with what you have; no other tool will run."
_AGAIN = "That reply could not be used: {problem}. {how}"
_BY_TOOL = "Answer by calling `{name}` with valid arguments."
_BY_JSON = "You have no tools. Reply with nothing but one JSON object that fits this schema: {schema}"
_CUT_OFF = "it was cut off at the output limit; think less and use fewer words, but leave out no item"
_DROPPED = "[This output was removed to save room.]"


@dataclass(frozen=True, kw_only=True)
class Task(Generic[T]):
    """A piece of work for a model: its prompts, its tools, its budget, and the type of its answer.

    The model answers by calling the tool `answer_name`. With `from_text`, a reply in plain words is an answer too.
    `answer_tokens` is the answer's likely length.

    `share` is the fraction of the budget that this task should stay near; `allowance` is its hard limit.

    Tasks share a cached prefix only if their requests list the same tools. `listed` gives that list, which may hold
    tools that this task does not run.
    """

    system: str
    prompts: Sequence[Prompt]
    answer_name: str
    answer: type[T]
    allowance: Allowance
    share: float
    tools: Sequence[Tool[Any]] = ()
    on_call: Callable[[str], None] = field(default=lambda _: None)
    on_result: Callable[[ToolResult], None] = field(default=lambda _: None)
    from_text: Callable[[str], T] | None = None
    max_rounds: int = MAX_ROUNDS
    answer_tokens: int = _ANSWER_TOKENS
    most_output_tokens: int = _MOST_OUTPUT_TOKENS
    listed: Sequence[ToolSpec] = ()
    on_cut_off: Callable[[], None] = field(default=lambda: None)
    on_no_money_for_tools: Callable[[], None] = field(default=lambda: None)

    def request(self, messages: Sequence[Message] = ()) -> Request:
        """Build the request that holds the task's prompts, followed by the conversation so far."""
        specs = [spec_of(tool.name, tool.arguments) for tool in self.tools]
        specs += [spec_of(READ_MORE, ReadMore)] if specs else []
        tools = tuple(self.listed or (*specs, spec_of(self.answer_name, self.answer)))
        opening = (replace(prompt, text=_sendable(prompt.text)) for prompt in self.prompts)
        return Request(system=self.system, messages=(*opening, *messages), tools=tools, continues=bool(self.tools))


class _BadReply(Exception):
    """A reply cannot be used. The message says why, and is shown to the model."""


async def run_task(model: Model, task: Task[T]) -> T:
    """Have a model work on a task, and return its validated answer.

    A model that cannot call tools is asked for JSON instead. Raises a ModelError, where TooLong means that the task's
    own prompts do not fit.
    """
    if model.current.has_tools:
        try:
            return await _Conversation(model, task).run()
        except NoTools:
            pass
    return await _without_tools(model, task)


class _Conversation(Generic[T]):
    """One task's exchange with a model that can call tools."""

    def __init__(self, model: Model, task: Task[T]) -> None:
        self._model = model
        self._task = task
        self._messages: list[Message] = []
        self._spent = 0.0
        self._wrapping_up = not task.tools
        self._was_cut_off = False
        self._pager = Pager()
        self._tools = {
            tool.name: tool
            for tool in (*task.tools, Tool(name=READ_MORE, arguments=ReadMore, run=self._pager.read_more))
        }

    async def run(self) -> T:
        """Send requests and run the tools that the model calls, until it gives a valid answer."""
        task = self._task
        bad_replies = rounds = 0
        ever_called = False
        while True:
            if not self._wrapping_up and self._lacks_money():
                if not rounds:
                    task.on_no_money_for_tools()
                self._wrap_up()
            elif not self._wrapping_up and (rounds >= task.max_rounds or self._lacks_window()):
                self._wrap_up()
            reply = await self._send()
            ever_called |= bool(reply.calls) or (reply.cut_off and not reply.text)
            try:
                if answer := self._answer_in(reply):
                    return answer
                self._messages += [reply, *await self._run_tools(reply.calls)]
                rounds += 1
            except _BadReply as problem:
                bad_replies += 1
                if bad_replies >= MAX_BAD_REPLIES:
                    # Some servers take tools without complaint and never show them to the model.
                    raise _gave_up(self._model, problem) if ever_called else NoTools("") from None
                how = _BY_TOOL.format(name=task.answer_name)
                self._messages += [_as_text(reply), Prompt(_AGAIN.format(problem=problem, how=how))]

    def _lacks_money(self) -> bool:
        """Whether one more round would leave too little money for the answer."""
        model, request = self._model, self._task.request(self._messages)
        answer_tokens = model.thinking_tokens + self._task.answer_tokens
        next_round = model.expected(request, model.thinking_tokens + _ROUND_TOKENS)
        answer = model.expected(request, answer_tokens, repeated=True)
        reserved_for_it = model.worst(request, answer_tokens) if self._messages else answer
        free = model.free(self._task.allowance)
        return self._spent + next_round + answer > self._task.share or next_round + reserved_for_it > free

    def _lacks_window(self) -> bool:
        """Whether one more round would leave too little of the window for the answer."""
        endpoint = self._model.current
        tokens = endpoint.tokens_in(self._task.request(self._messages))
        needed = tokens + _ROUND_TOKENS + self._model.thinking_tokens + self._task.answer_tokens
        return needed > endpoint.window * _USABLE_PART_OF_WINDOW

    def _wrap_up(self) -> None:
        """Tell the model to answer now, and allow no more tools."""
        self._wrapping_up = True
        self._messages.append(Prompt(_WRAP_UP.format(name=self._task.answer_name)))

    async def _send(self) -> ModelReply:
        """Send the conversation. While it exceeds the window or the budget, drop tool output and try again."""
        while True:
            request = self._task.request(self._messages)
            try:
                reply = await _send(self._model, request, self._task, self._spent, was_cut_off=self._was_cut_off)
            except (TooLong, OverBudget):
                if not self._drop_tool_output():
                    raise
                if not self._wrapping_up:
                    self._wrap_up()
            else:
                self._spent += self._model.cost(reply.usage) or self._model.expected(request, _ROUND_TOKENS)
                self._was_cut_off |= reply.cut_off
                return reply

    def _drop_tool_output(self) -> bool:
        """Replace the longest tool result by a short note. Return False if none is long enough to be worth it."""
        results = [
            message
            for message in self._messages
            if isinstance(message, ToolResult) and len(message.text) > _LONGEST_UNDROPPED_OUTPUT
        ]
        if results:
            longest = max(results, key=lambda result: len(result.text))
            position = self._messages.index(longest)
            # Some models refuse their own reasoning once what came before it has changed.
            later = (
                replace(message, original=None) if isinstance(message, ModelReply) else message
                for message in self._messages[position + 1 :]
            )
            self._messages[position:] = [replace(longest, text=_DROPPED), *later]
        return bool(results)

    def _answer_in(self, reply: ModelReply) -> T | None:
        """Return the answer in a reply, or None if it calls tools that may still run. Raises _BadReply."""
        for call in reply.calls:
            if call.name == self._task.answer_name:
                return _parse(self._task.answer, call.arguments, reply)
        if not reply.calls and self._task.from_text and reply.text.strip() and not reply.cut_off:
            return self._task.from_text(reply.text)
        if not reply.calls:
            return _parse(self._task.answer, reply.text, reply)
        if self._wrapping_up:
            raise _BadReply("no more tools can run")
        for call in reply.calls:
            _parse(_AnyObject, call.arguments, reply)
        return None

    async def _run_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Run one round's tool calls, and return their results, cut to pages that fit the budget and the window."""
        outputs = [_sendable(await asyncio.to_thread(self._run_tool, call)) for call in calls[:_MAX_CALLS_A_ROUND]]
        outputs += [f"Not run: at most {_MAX_CALLS_A_ROUND} calls a turn."] * (len(calls) - len(outputs))
        model = self._model
        affordable = model.input_tokens_for(self._task.share * _ROUND_PART_OF_SHARE)
        room = min(affordable, model.window_bytes() // 8, _MOST_ROUND_CHARACTERS)
        limit = page_size([len(output) for output in outputs], room)
        results = []
        for call, output in zip(calls, outputs, strict=True):
            keeps_end = call.name in self._tools and self._tools[call.name].keeps_end
            results.append(ToolResult(call, self._pager.page(output, limit, keeps_end=keeps_end) or "(no output)"))
            self._task.on_result(results[-1])
        return results

    def _run_tool(self, call: ToolCall) -> str:
        """Run one tool call, and return its output or an error message for the model."""
        tool = self._tools.get(call.name)
        if tool is None:
            return f"There is no such tool. The tools are: {', '.join(self._tools)}."
        self._task.on_call(tool.name)
        try:
            return tool.run(parse_arguments(tool.arguments, call.arguments))
        except ValidationError as error:
            return f"Bad arguments: {complaint(error)}"
        except Cancelled:
            raise
        except PullwrightError as error:
            return f"Failed: {error.cause}"


async def _without_tools(model: Model, task: Task[T]) -> T:
    """Ask a model that cannot call tools for its answer as JSON, retrying after an invalid reply."""
    spec = spec_of(task.answer_name, task.answer)
    how = _BY_JSON.format(schema=json.dumps(spec.schema))
    messages: list[Message] = [Prompt(how)]
    was_cut_off = False
    for attempt in range(1, MAX_BAD_REPLIES + 1):
        request = replace(task.request(messages), tools=(), format=spec, continues=False)
        reply = await _send(model, request, task, 0, was_cut_off=was_cut_off)
        was_cut_off |= reply.cut_off
        try:
            return _parse(task.answer, reply.text, reply)
        except _BadReply as problem:
            if attempt == MAX_BAD_REPLIES:
                raise _gave_up(model, problem) from None
            messages += [_as_text(reply), Prompt(_AGAIN.format(problem=problem, how="Reply with the JSON alone."))]
    raise AssertionError("unreachable")


async def _send(model: Model, request: Request, task: Task[T], spent: float, *, was_cut_off: bool) -> ModelReply:
    """Send a request with room for the thinking that this model has shown, and as much more as the share covers.

    Asking for no more than that lets other tasks run beside this one. After a cut-off reply, it asks for all it can.
    """
    affordable = model.output_tokens_for(task.share - spent - model.worst(request, 0))
    needed = model.thinking_tokens + task.answer_tokens
    want = _MOST_OUTPUT_TOKENS if was_cut_off else max(affordable, 2 * needed, _ROOMY_OUTPUT_TOKENS)
    want = min(want, task.most_output_tokens, model.current.window // 4)
    least = min(model.thinking_tokens + task.answer_tokens // 2, want // 2)
    reply = await model.send(request, task.allowance, want=want, least=least)
    if reply.cut_off:
        task.on_cut_off()
    return reply


class _AnyObject(BaseModel):
    """Accepts any JSON object, to check that a tool call's arguments are well formed."""


def _parse(answer: type[T], text: str, reply: ModelReply) -> T:
    """Validate JSON text from a reply, bare or in a code fence, as an `answer`. Raises _BadReply."""
    # What is left of a list that was cut off may well parse, with items missing.
    if reply.cut_off:
        raise _BadReply(_CUT_OFF)
    fenced = re.fullmatch(r"\s*```(?:json)?\n(.*)\n```\s*", text, re.DOTALL)
    try:
        return parse_arguments(answer, fenced[1] if fenced else text)
    except ValidationError as error:
        raise _BadReply(complaint(error)) from None


def _as_text(reply: ModelReply) -> ModelReply:
    """Return a bad reply as short plain text, since some servers refuse a request that holds broken tool calls."""
    said = reply.text + "".join(f"\n{call.name}({call.arguments})" for call in reply.calls)
    return ModelReply(text=_sendable(keep_ends(said.strip(), 3000 if reply.calls else 600)) or "(nothing)")


def _gave_up(model: Model, problem: _BadReply) -> ModelError:
    cause = f"{model.current.spec} gave {MAX_BAD_REPLIES} unusable replies (the last: {problem})"
    return Unusable(cause, "Try a stronger model with --model, or a larger --budget.")


def _sendable(text: str) -> str:
    """Return text that is safe to send to a provider: valid Unicode, with no secret and no NUL."""
    return redact(valid(text)).replace("\0", "\u2400")

"""The API for a user's agents, their memories, and the chat."""

import time
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, Field

from pullwright.domain.errors import UsageError
from pullwright.domain.memories import LONGEST_MEMORY, Memory, Tier
from pullwright.domain.text import one_line, timestamp
from pullwright.domain.turns import Entry
from pullwright.llm.errors import ModelError
from pullwright.memory.notes import add_note
from pullwright.server.web.errors import Refusal, in_the_app
from pullwright.server.web.given import OwnAgent, Server, Text, User
from pullwright.server.web.rendering import render
from pullwright.store.memories import MemoryStore

router = APIRouter(prefix="/agents", tags=["agents"])
MOST_AGENTS = 50


def _not_blank(text: str) -> str:
    if not one_line(text):
        raise ValueError("it must not be blank")
    return text.strip()


Words = Annotated[Text, AfterValidator(_not_blank)]
Line = Annotated[Words, AfterValidator(lambda text: one_line(text, len(text)))]
Name = Annotated[Line, Field(max_length=100)]
Instructions = Annotated[Text, Field(max_length=4000)]


class NewAgent(BaseModel):
    name: Name
    instructions: Instructions = ""


class AgentChanges(BaseModel):
    name: Name | None = None
    instructions: Instructions | None = None


class AgentState(BaseModel):
    id: str
    name: str
    instructions: str
    created_at: str
    memory_count: int
    accounts: list[str] = Field(description="Those whose threads it works.")


class NewMemory(BaseModel):
    text: Annotated[Line, Field(max_length=LONGEST_MEMORY)]
    tier: Tier = "recall"


class MemoryState(BaseModel):
    id: str
    text: str
    type: str
    tags: list[str]
    salience: float
    tier: Tier
    context: dict[str, Any]
    created_at: str


class Memories(BaseModel):
    memories: list[MemoryState]
    total: int = Field(description="All that the agent has.")
    words_only: str | None = Field(description="Why recall goes by words alone, if it does.")


class NewMessage(BaseModel):
    text: Annotated[Words, Field(max_length=12_000)]


class ChatEntry(BaseModel):
    role: str = Field(description="message or reply.")
    text: str
    time: str
    html: str


@router.get("")
def agents(server: Server, user: User) -> list[AgentState]:
    return [state(server, each) for each in server.agents.store.of(user)]


@router.post("", status_code=201)
def create_agent(server: Server, user: User, body: NewAgent) -> AgentState:
    store = server.agents.store
    with server.agents.consent.of(user):
        if len(store.of(user)) >= MOST_AGENTS:
            raise Refusal(409, "conflict", f"A user may have {MOST_AGENTS} agents. Delete one first.")
        made = store.get(store.add(user, body.name, body.instructions))
    assert made
    return state(server, made)


@router.get("/{id}")
def state(server: Server, agent: OwnAgent) -> AgentState:
    return AgentState(
        id=agent.id,
        name=agent.name,
        instructions=agent.instructions,
        created_at=timestamp(agent.created_at),
        memory_count=MemoryStore(server.database, agent.id).count(),
        accounts=server.agents.accounts_of(agent),
    )


@router.patch("/{id}")
def change_agent(server: Server, agent: OwnAgent, body: AgentChanges) -> AgentState:
    is_chosen = any(account.agent == body.name for account in server.setup.accounts.values())
    if is_chosen and (holder := server.agents.store.named(body.name or "")) and holder.id != agent.id:
        raise Refusal(409, "conflict", "Another agent works an account's threads under that name. Choose another.")
    if changes := body.model_dump(exclude_none=True):
        server.agents.store.update(agent.id, **changes)
    return state(server, agent).model_copy(update=changes)


@router.delete("/{id}", status_code=204)
def delete_agent(server: Server, agent: OwnAgent) -> None:
    """With its memories and its chat."""
    server.agents.consent.delete(agent)


@router.get("/{id}/memories")
def memories(
    server: Server,
    agent: OwnAgent,
    q: Annotated[Text, Query(max_length=2000)] = "",
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Memories:
    """The working tier first; with `q`, the best match first."""
    store, recall = MemoryStore(server.database, agent.id), server.agents.recall
    recall.prepare(agent)
    found = recall.search(agent, q, offset + limit)[offset:] if q.strip() else store.page(limit=limit, offset=offset)
    return Memories(memories=list(map(_shown, found)), total=store.count(), words_only=recall.embedder.trouble or None)


@router.post("/{id}/memories", status_code=201)
def add_memory(server: Server, agent: OwnAgent, body: NewMemory) -> MemoryState:
    return _shown(add_note(server.agents.consent, agent, body.text, body.tier, time.time()))


@router.delete("/{id}/memories/{memory}", status_code=204)
def delete_memory(server: Server, agent: OwnAgent, memory: Text) -> None:
    if not MemoryStore(server.database, agent.id).remove(id=memory):
        raise Refusal(404, "not_found", "This agent has no such memory.")
    server.database.scrub()


@router.get("/{id}/chat")
def chat(server: Server, agent: OwnAgent) -> list[ChatEntry]:
    """The newest 200 entries, in order."""
    return [_said(each) for each in server.agents.store.chat(agent.id, 200)]


@router.post("/{id}/chat")
def say(server: Server, agent: OwnAgent, body: NewMessage) -> list[ChatEntry]:
    """Waits for the reply. Answers the message and the reply."""
    try:
        return [_said(each) for each in server.agents.chat(agent, body.text)]
    except (ModelError, UsageError) as error:
        raise Refusal(503, "model_unavailable", f"No reply: {in_the_app(error)}") from None


@router.delete("/{id}/chat", status_code=204)
def clear_chat(server: Server, agent: OwnAgent) -> None:
    server.agents.store.clear_chat(agent.id)
    server.database.scrub()


def _shown(memory: Memory) -> MemoryState:
    return MemoryState(**asdict(memory) | {"created_at": timestamp(memory.created_at)})


def _said(entry: Entry) -> ChatEntry:
    return ChatEntry(role=entry.role, text=entry.text, time=timestamp(entry.time), html=render("said", entry=entry))

"""The API for a user's agents, their memories, and the chat."""

import time
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from pullwright.domain.errors import UsageError
from pullwright.domain.memories import LONGEST_MEMORY, Memory, Tier
from pullwright.domain.text import timestamp
from pullwright.domain.turns import TranscriptEntry
from pullwright.llm.errors import ModelError
from pullwright.memory.notes import add_note
from pullwright.server.web.dependencies import OwnAgent, Server, Who
from pullwright.server.web.errors import Refusal, for_the_web_app
from pullwright.server.web.fields import Line, Text, Words
from pullwright.server.web.rendering import render
from pullwright.store.audit import AuditLog
from pullwright.store.memories import MemoryStore

router = APIRouter(prefix="/agents", tags=["agents"])
MOST_AGENTS = 50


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
    accounts: list[str] = Field(
        description="Those whose threads it works. Its memories can reach their public replies."
    )
    offered_accounts: list[str] = Field(description="Those for which an admin has picked it, if you agree.")
    seeding: bool
    answering: bool = Field(description="Whether a message in its chat waits for the reply.")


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
def agents(server: Server, who: Who) -> list[AgentState]:
    return [state(server, agent) for agent in server.agents.store.of(who.name)]


@router.post("", status_code=201)
def create_agent(server: Server, who: Who, body: NewAgent) -> AgentState:
    store = server.agents.store
    with server.agents.consent.of(who.name):
        if len(store.of(who.name)) >= MOST_AGENTS:
            raise Refusal(409, "conflict", f"A user may have {MOST_AGENTS} agents. Delete one first.")
        made = store.get(store.add(who.name, body.name, body.instructions))
    assert made
    server.agents.bindings.resolve()
    return state(server, made)


@router.get("/{id}")
def state(server: Server, agent: OwnAgent) -> AgentState:
    return AgentState(
        id=agent.id,
        name=agent.name,
        instructions=agent.instructions,
        created_at=timestamp(agent.created_at),
        memory_count=MemoryStore(server.database, agent.id).count(),
        accounts=server.agents.bindings.worked_by(agent),
        offered_accounts=server.agents.bindings.offered_to(agent),
        seeding=agent.seeding_since is not None,
        answering=bool(server.agents.chats.waiting(agent.id)),
    )


@router.patch("/{id}")
def change_agent(server: Server, who: Who, agent: OwnAgent, body: AgentChanges) -> AgentState:
    if changes := body.model_dump(exclude_none=True):
        server.agents.store.update(agent.id, **changes)
        server.agents.bindings.resolve()
        if server.agents.bindings.worked_by(agent) and replace(agent, **changes) != agent:
            AuditLog(server.database).add(who.shown_name, "changed", f"the agent {agent.name}, which works on GitHub")
    return state(server, agent).model_copy(update=changes)


@router.delete("/{id}", status_code=204)
def delete_agent(server: Server, who: Who, agent: OwnAgent) -> None:
    """Deletes the agent with its memories and its chat."""
    server.agents.consent.delete(agent)
    if server.agents.bindings.worked_by(agent):
        AuditLog(server.database).add(who.shown_name, "removed", f"the agent {agent.name}, which worked on GitHub")


@router.put("/{id}/accounts/{account}")
def agree(server: Server, who: Who, agent: OwnAgent, account: Text) -> AgentState:
    """Agrees that the agent works an account's threads, so that its memories can reach public replies."""
    if server.agents.bindings.agree(account, agent):
        AuditLog(server.database).add(who.shown_name, "approved", f"that {agent.name} works for the account {account}")
    elif account not in server.agents.bindings.worked_by(agent):
        raise Refusal(404, "not_found", "No admin has picked this agent for that account.")
    return state(server, agent)


@router.delete("/{id}/accounts/{account}")
def withdraw(server: Server, who: Who, agent: OwnAgent, account: Text) -> AgentState:
    """Declines an account, or takes the agent off its threads."""
    if server.agents.bindings.withdraw(account, agent):
        AuditLog(server.database).add(who.shown_name, "removed", f"the agent {agent.name} from the account {account}")
    return state(server, agent)


@router.get("/{id}/memories")
def memories(
    server: Server,
    agent: OwnAgent,
    q: Annotated[Text, Query(max_length=2000)] = "",
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Memories:
    """List an agent's memories. The working tier comes first, or with `q` the best match."""
    store, recall = MemoryStore(server.database, agent.id), server.agents.recall
    recall.prepare(agent)
    page = recall.search(agent, q, offset + limit)[offset:] if q.strip() else store.page(limit=limit, offset=offset)
    return Memories(
        memories=list(map(_memory_state, page)), total=store.count(), words_only=recall.embedder.trouble or None
    )


@router.post("/{id}/memories", status_code=201)
def add_memory(server: Server, agent: OwnAgent, body: NewMemory) -> MemoryState:
    return _memory_state(add_note(server.agents.consent, agent, body.text, body.tier, time.time()))


@router.delete("/{id}/memories/{memory}", status_code=204)
def delete_memory(server: Server, agent: OwnAgent, memory: Text) -> None:
    if not MemoryStore(server.database, agent.id).remove(id=memory):
        raise Refusal(404, "not_found", "This agent has no such memory.")
    server.database.scrub()


@router.get("/{id}/chat")
def chat(server: Server, agent: OwnAgent) -> list[ChatEntry]:
    """Returns the newest 200 entries in order, and then any message that still waits for its reply."""
    waiting, stored = server.agents.chats.waiting(agent.id), server.agents.store.chat(agent.id, 200)
    return [_chat_entry(entry) for entry in (*stored, *(message for message in waiting if message not in stored))]


@router.post("/{id}/chat")
def say(server: Server, who: Who, agent: OwnAgent, body: NewMessage) -> list[ChatEntry]:
    """Send an agent a message, wait for its reply, and return both."""
    try:
        return [_chat_entry(entry) for entry in server.agents.chat(agent, body.text, who.shown_name)]
    except (ModelError, UsageError) as error:
        raise Refusal(503, "model_unavailable", f"No reply: {for_the_web_app(error)}") from None


@router.delete("/{id}/chat", status_code=204)
def clear_chat(server: Server, agent: OwnAgent) -> None:
    server.agents.clear_chat(agent)


def _memory_state(memory: Memory) -> MemoryState:
    return MemoryState(**asdict(memory) | {"created_at": timestamp(memory.created_at)})


def _chat_entry(entry: TranscriptEntry) -> ChatEntry:
    return ChatEntry(role=entry.role, text=entry.text, time=timestamp(entry.time), html=render("said", entry=entry))

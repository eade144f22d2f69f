"""The API for a repository's rules."""

from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from pullwright.memory.rules import as_review_md
from pullwright.server.web.errors import Refusal
from pullwright.server.web.given import Server, Text
from pullwright.store.rules import RuleStore

router = APIRouter(prefix="/repositories/{owner}/{name}/rules", tags=["settings"])


class RuleState(BaseModel):
    id: str
    text: str
    author: str
    url: str


def _rules(server: Server, owner: Text, name: Text) -> RuleStore:
    return RuleStore(server.database, server.setup.host.server_url, f"{owner}/{name}")


Rules = Annotated[RuleStore, Depends(_rules)]


@router.get("")
def rules(store: Rules) -> list[RuleState]:
    return [RuleState(id=each.id, text=each.text, author=each.author, url=each.url) for each in store.kept()]


@router.get("/REVIEW.md", response_class=PlainTextResponse)
def export_rules(store: Rules) -> str:
    return as_review_md(store.kept())


@router.delete("/{rule}", status_code=204)
def forget_rule(store: Rules, rule: Text) -> None:
    if not store.remove(rule):
        raise Refusal(404, "not_found", "This repository has no such rule.")

"""The API for a repository's rules."""

from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from pullwright.memory.rules import as_review_md
from pullwright.server.web.dependencies import Server, Who, need_to_act
from pullwright.server.web.errors import Refusal, forbidden
from pullwright.server.web.fields import Text
from pullwright.store.audit import AuditLog
from pullwright.store.rules import RuleStore

router = APIRouter(prefix="/repositories/{owner}/{name}/rules", tags=["settings"])


class RuleState(BaseModel):
    id: str
    text: str
    author: str
    url: str


def _rules(server: Server, who: Who, owner: Text, name: Text) -> RuleStore:
    """Return the store of a repository's rules, or refuse someone who may not see them."""
    if not who.visibility.sees_all_of(f"{owner}/{name}".lower()):
        raise forbidden("Only someone who may write to a repository can see its rules.")
    return RuleStore(server.database, server.setup.host.server_url, f"{owner}/{name}")


Rules = Annotated[RuleStore, Depends(_rules)]


@router.get("")
def rules(store: Rules) -> list[RuleState]:
    return [RuleState(id=rule.id, text=rule.text, author=rule.author, url=rule.url) for rule in store.kept()]


@router.get("/REVIEW.md", response_class=PlainTextResponse)
def export_rules(store: Rules) -> str:
    return as_review_md(store.kept())


@router.delete("/{rule}", status_code=204)
def forget_rule(server: Server, who: Who, store: Rules, owner: Text, name: Text, rule: Text) -> None:
    repository, texts = f"{owner}/{name}".lower(), {kept.id: kept.text for kept in store.all()}
    need_to_act(server, who, repository)
    if not store.remove(rule):
        raise Refusal(404, "not_found", "This repository has no such rule.")
    AuditLog(server.database).add(
        who.shown_name, "removed", f"the rule {rule}: {texts.get(rule, '')}", repository=repository
    )

"""Converting a pull request's timeline, review comments and pushes to activity items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pullwright.domain.activity import ActivityItem
from pullwright.domain.item_facts import NO_FACTS, ItemFacts
from pullwright.domain.pulls import MARKER_START
from pullwright.github.client import Json
from pullwright.github.payloads import commit_id, login, parse_time

_KINDS = {
    "closed": "closed",
    "reopened": "reopened",
    "merged": "merged",
    "ready_for_review": "ready",
    "convert_to_draft": "draft",
    "labeled": "labeled",
    "unlabeled": "unlabeled",
    "review_requested": "review_requested",
    "review_request_removed": "review_request_removed",
    "review_dismissed": "review_dismissed",
    "auto_merge_enabled": "auto_merge_enabled",
    "auto_squash_enabled": "auto_merge_enabled",
    "auto_rebase_enabled": "auto_merge_enabled",
    "auto_merge_disabled": "auto_merge_disabled",
    "added_to_merge_queue": "queue_added",
    "removed_from_merge_queue": "queue_removed",
    "base_ref_changed": "base_changed",
    "automatic_base_change_succeeded": "base_changed",
    "head_ref_force_pushed": "force_push",
}


def read_entry(data: Json) -> ActivityItem | None:
    """Convert one entry of the timeline to an item, or return None if it is of no interest."""
    event = data.get("event")
    if event == "commented":
        return _comment_item("comment", data, data["created_at"], NO_FACTS)
    if event == "reviewed":
        return _comment_item("review", data, data.get("submitted_at"), ItemFacts(verdict=data["state"].lower()))
    if event == "committed":
        return ActivityItem(
            key=f"commit:{commit_id(data['sha'])}", kind="", time=0, facts=ItemFacts(commit=data["sha"])
        )
    if event not in _KINDS:
        return None
    dismissed, team = data.get("dismissed_review") or {}, data.get("requested_team") or {}
    facts = ItemFacts(
        node=data.get("node_id") or "",
        label=(data.get("label") or {}).get("name") or "",
        reviewer=login(data.get("requested_reviewer")),
        team=team.get("slug") or "",
        review=str(dismissed.get("review_id") or ""),
        verdict=dismissed.get("state", "").lower(),
        method=event.split("_")[1] if _KINDS[event] == "auto_merge_enabled" else "",
    )
    actor, body = login(data.get("actor")), dismissed.get("dismissal_message") or ""
    return ActivityItem(
        key=f"event:{data['id']}",
        kind=_KINDS[event],
        time=parse_time(data["created_at"]),
        actor=actor,
        body=body,
        facts=facts,
    )


def read_review_comment(data: Json) -> ActivityItem:
    facts = ItemFacts(
        path=data["path"],
        # `line` follows later pushes, and ends as null.
        line=int(data.get("original_line") or data.get("line") or 0),
        review=str(data.get("pull_request_review_id") or ""),
        reply_to=str(data.get("in_reply_to_id") or ""),
    )
    return _comment_item("review_comment", data, data["created_at"], facts)


def merge_with_comments(
    timeline: Sequence[ActivityItem | None], review_comments: Sequence[ActivityItem]
) -> list[ActivityItem]:
    """Merge a timeline and its review comments: in GitHub's order, with each review followed by its comments.

    A review that is not yet submitted is left out.
    """
    entries = [entry for entry in timeline if entry]
    dismissals = {entry.facts.review: entry for entry in entries if entry.kind == "review_dismissed"}
    reviews = {entry.facts.id: entry for entry in entries if entry.kind == "review"}
    comments_by_id = {comment.facts.id: comment for comment in review_comments}
    comments = [_in_thread(comment, comments_by_id.get(comment.facts.reply_to, comment)) for comment in review_comments]
    comments_by_review = defaultdict(list)
    for comment in comments:
        comments_by_review[comment.facts.review].append(comment)

    merged = []
    for item in entries:
        if item.kind == "review_dismissed" and (review := reviews.get(item.facts.review)):
            merged.append(replace(item, facts=replace(item.facts, reviewer=review.actor)))
        elif item.kind != "review":
            merged.append(item)
        elif item.facts.verdict != "pending":
            # A dismissal overwrites the review's state, and keeps the old one itself.
            verdict = dismissals.get(item.facts.id, item).facts.verdict or "commented"
            kind = "review" if item.body.strip() or verdict != "commented" else ""
            merged.append(replace(item, kind=kind, facts=replace(item.facts, verdict=verdict)))
            # A comment is dated when it was drafted, and appears when its review is submitted.
            for comment in comments_by_review[item.facts.id]:
                merged.append(replace(comment, time=max(comment.time, item.time)))
    return merged + [comment for comment in comments if comment.facts.review not in reviews]


def _in_thread(comment: ActivityItem, first: ActivityItem) -> ActivityItem:
    """Return the comment with `marked_by` set to who opened its thread, if `first` starts with a marker like ours."""
    is_marked = first.body.startswith(MARKER_START)
    return replace(comment, facts=replace(comment.facts, marked_by=first.actor)) if is_marked else comment


def read_push(data: Json) -> ActivityItem:
    """Convert an entry of GitHub's list of a repository's activity to an `ActivityItem`.

    A push or a force push keeps that kind. Any other entry gets an empty kind, so that it yields no event.
    """
    kind = data["activity_type"] if data["activity_type"] in ("push", "force_push") else ""
    facts = ItemFacts(before=commit_id(data["before"]), commit=commit_id(data["after"]))
    return ActivityItem(
        key=f"push:{data['id']}",
        kind=kind,
        time=parse_time(data["timestamp"]),
        actor=login(data.get("actor")),
        facts=facts,
    )


def _comment_item(kind: str, data: Json, time: str | None, facts: ItemFacts) -> ActivityItem:
    """Build the item for a comment, a review or a review comment."""
    actor, body, link = login(data.get("user")), data.get("body") or "", data.get("html_url") or ""
    return ActivityItem(
        key=f"{kind}:{data['id']}",
        kind=kind,
        time=parse_time(time),
        actor=actor,
        body=body,
        link=link,
        facts=replace(facts, id=str(data["id"])),
    )

"""GraphQL, executed on GitHub's own schema."""

from functools import cache

import graphql

from support import github_specs
from support.github.routing import Refusal

_TYPES = {
    "auto_merge_disabled": "AutoMergeDisabledEvent",
    "removed_from_merge_queue": "RemovedFromMergeQueueEvent",
    "head_ref_force_pushed": "HeadRefForcePushedEvent",
}


@cache
def _checked(query):
    document = graphql.parse(query)
    assert not graphql.validate(github_specs.graphql_schema(), document)
    return document


class Graph:
    def graphql(self, caller):
        if not caller.login:
            raise Refusal(401, "This endpoint requires you to be authenticated.")
        if self.site.graphql_error:
            return 200, {"errors": [self.site.graphql_error]}, {}
        schema, document = github_specs.graphql_schema(), _checked(caller.body["query"])

        def change(field, key, value):
            def resolve(_, input):
                if not caller.can_write:
                    raise graphql.GraphQLError(
                        "Resource not accessible by integration", extensions={"type": "FORBIDDEN"}
                    )
                id = int(input[field].rpartition("-")[2])
                # A mutation names no repository.
                pulls = (pull for repository in self.site.repositories.values() for pull in repository.pulls.values())
                records = (record for pull in pulls for record in pull.reviews + pull.comments)
                next(record for record in records if record["id"] == id)[key] = value
                return {"clientMutationId": None}

            return resolve

        root = {
            "user": self.site.user_node,
            "viewer": {"login": caller.login},
            "repository": {"pullRequest": lambda _, number: self._pull_node(self._pull(number))},
            "resolveReviewThread": change("threadId", "_resolved_by", caller.login),
            "minimizeComment": change("subjectId", "_folded", True),
        }
        result = graphql.execute_sync(schema, document, root, variable_values=caller.body["variables"])
        errors = [{"message": error.message, "type": error.extensions["type"]} for error in result.errors or ()]
        return 200, {"data": result.data} | ({"errors": errors} if errors else {}), {}

    def _pull_node(self, pull):
        def threads(_, first, after=None):
            start = int(after or 0)
            nodes = [
                {
                    "id": f"thread-{thread['id']}",
                    "isResolved": bool(thread["_resolved_by"]),
                    "resolvedBy": thread["_resolved_by"] and {"login": thread["_resolved_by"]},
                    "comments": {"nodes": [{"fullDatabaseId": str(thread["id"])}]},
                }
                for thread in pull.threads[start : start + first]
            ]
            return {
                "nodes": nodes,
                "pageInfo": {"hasNextPage": len(pull.threads) > start + first, "endCursor": str(start + first)},
            }

        def commits(_, **__):
            commits = self.bare.git("rev-list", "--reverse", f"main..{pull.head}").split()
            return {"nodes": [{"commit": self._commit_node(commit)} for commit in commits]}

        items = [
            {
                "__typename": _TYPES[event["event"]],
                "id": event["node_id"],
                "reason": event.get("_reason"),
                **{f"{side}Commit": {"oid": event.get(f"_{side}")} for side in ("before", "after")},
            }
            for event in pull.timeline
            if event.get("event") in _TYPES
        ]
        return {
            "reviewThreads": threads,
            "reviews": {
                "nodes": [{"id": review["node_id"], "isMinimized": review["_folded"]} for review in pull.reviews]
            },
            "commits": commits,
            "timelineItems": {"nodes": items[-100:]},
        }

    def _commit_node(self, commit):
        statuses = [
            status | {"state": status["state"].upper(), "creator": status["creator"] | {"__typename": "User"}}
            for status in self.statuses
            if status["_commit"] == commit
        ]
        runs = [
            (
                check["app"],
                {
                    "databaseId": check["id"],
                    "conclusion": check["conclusion"] and check["conclusion"].upper(),
                    **check["output"],
                },
            )
            for check in self.checks
            if check["head_sha"] == commit
        ]
        suites = [{"app": app, "checkRuns": {"nodes": [run]}} for app, run in runs]
        return {
            "oid": commit,
            "status": {"context": statuses[-1]} if statuses else None,
            "checkSuites": {"nodes": suites},
        }

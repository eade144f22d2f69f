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
                records = (each for pull in pulls for each in pull.reviews + pull.comments)
                next(each for each in records if each["id"] == id)[key] = value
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
        errors = [{"message": each.message, "type": each.extensions["type"]} for each in result.errors or ()]
        return 200, {"data": result.data} | ({"errors": errors} if errors else {}), {}

    def _pull_node(self, pull):
        def threads(_, first, after=None):
            start = int(after or 0)
            nodes = [
                {
                    "id": f"thread-{each['id']}",
                    "isResolved": bool(each["_resolved_by"]),
                    "resolvedBy": each["_resolved_by"] and {"login": each["_resolved_by"]},
                    "comments": {"nodes": [{"fullDatabaseId": str(each["id"])}]},
                }
                for each in pull.threads[start : start + first]
            ]
            return {
                "nodes": nodes,
                "pageInfo": {"hasNextPage": len(pull.threads) > start + first, "endCursor": str(start + first)},
            }

        def commits(_, **__):
            commits = self.bare.git("rev-list", "--reverse", f"main..{pull.head}").split()
            return {"nodes": [{"commit": self._commit_node(each)} for each in commits]}

        items = [
            {
                "__typename": _TYPES[each["event"]],
                "id": each["node_id"],
                "reason": each.get("_reason"),
                **{f"{side}Commit": {"oid": each.get(f"_{side}")} for side in ("before", "after")},
            }
            for each in pull.timeline
            if each.get("event") in _TYPES
        ]
        return {
            "reviewThreads": threads,
            "reviews": {"nodes": [{"id": each["node_id"], "isMinimized": each["_folded"]} for each in pull.reviews]},
            "commits": commits,
            "timelineItems": {"nodes": items[-100:]},
        }

    def _commit_node(self, commit):
        statuses = [
            each | {"state": each["state"].upper(), "creator": each["creator"] | {"__typename": "User"}}
            for each in self.statuses
            if each["_commit"] == commit
        ]
        runs = [
            (
                each["app"],
                {
                    "databaseId": each["id"],
                    "conclusion": each["conclusion"] and each["conclusion"].upper(),
                    **each["output"],
                },
            )
            for each in self.checks
            if each["head_sha"] == commit
        ]
        suites = [{"app": app, "checkRuns": {"nodes": [run]}} for app, run in runs]
        return {
            "oid": commit,
            "status": {"context": statuses[-1]} if statuses else None,
            "checkSuites": {"nodes": suites},
        }

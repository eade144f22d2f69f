"""A stateful GitHub for one repository, over loopback HTTP, with real git behind it.

It enforces tokens, permissions, paging, body limits and the 422s of reviews, and can be told to fail.
"""

import base64
import itertools
import json
import os
import re
import subprocess
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode

import graphql

from support import github_specs
from support.repos import Repo

REPOSITORY = "octo/shop"
BOT = "github-actions[bot]"
APP_TOKEN, READ_ONLY_TOKEN, WRITER_TOKEN = (
    f"{kind}_{name:z<40}" for kind, name in (("ghs", "app"), ("ghs", "read"), ("ghp", "writer"))
)
FAULTS = ("500", "rate limit", "lost answer", "expired token")
_R = "/repos/{owner}/{repo}"
_ROUTES = []


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        github_specs.check_error({"message": message})
        self.answer = status, {"message": message}, headers or {}


@dataclass
class Caller:
    login: str
    can_write: bool
    query: dict = field(default_factory=dict)
    body: dict | None = None

    @property
    def is_app(self):
        return self.login.endswith("[bot]")


@dataclass
class PullRequest:
    number: int
    head: str
    author: str | None = "writer"
    head_repository: str | None = REPOSITORY
    branch: str = "topic"
    body: str | None = None
    draft: bool = False
    labels: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reactions: list = field(default_factory=list)

    @property
    def threads(self):
        return [each for each in self.comments if "in_reply_to_id" not in each]


def route(method, template, status=200):
    def register(handler):
        _ROUTES.append((method, template, github_specs.pattern(template), status, handler))
        return handler

    return register


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def public(record):
    """Keys that start with an underscore are the stand-in's own state."""
    return {key: value for key, value in record.items() if not key.startswith("_")}


class GitHub:
    def __init__(self, folder, source: Repo):
        self.source, self.root = source, folder
        self.bare = Repo(folder / f"{REPOSITORY}.git", init=False)
        self.bare.path.mkdir(parents=True)
        self.bare.git("init", "-q", "--bare", "-b", "main")
        self.tokens = {APP_TOKEN: (BOT, True), READ_ONLY_TOKEN: (BOT, False), WRITER_TOKEN: ("writer", True)}
        self.permissions = {"writer": "write", "owner": "admin"}
        self.is_private = False
        self.pulls, self.issues, self.checks, self.statuses = {}, {}, [], []
        self.requests, self.faults, self.violations = [], {}, []
        self.before_request = lambda method, path: None
        self.refuses_comments = False
        self._ids = itertools.count(1001)
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = f"{self.url}/api/v3"
        github_specs.graphql_schema()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations, self.violations[0]

    # What people do.

    def push_main(self, revision):
        self.source.git("push", "-qf", str(self.bare.path), f"{revision}:refs/heads/main")

    def open_pull(self, **facts):
        """From the source repository's HEAD."""
        pull = self.pulls[len(self.pulls)] = PullRequest(len(self.pulls) + 1, "", **facts)
        self.push(pull)
        return pull

    def push(self, pull):
        pull.head = self.source.git("rev-parse", "HEAD")
        self.source.git("push", "-qf", str(self.bare.path), f"HEAD:refs/pull/{pull.number}/head")

    def address(self, pull):
        return f"{self.url}/{REPOSITORY}/pull/{pull.number}"

    def add_review(self, pull, login, body, commit=None):
        id = next(self._ids)
        review = {"id": id, "node_id": f"review-{id}", "user": user(login), "body": body, "state": "COMMENTED"}
        pull.reviews.append(
            review
            | {
                "commit_id": commit or pull.head,
                "html_url": f"{self.address(pull)}#pullrequestreview-{id}",
                "_folded": False,
            }
        )
        return pull.reviews[-1]

    def add_comment(self, pull, login, body, **fields):
        pull.comments.append(
            {
                "id": next(self._ids),
                "user": user(login),
                "body": body,
                "_resolved_by": None,
                "_thumbs_down": [],
                **fields,
            }
        )
        return pull.comments[-1]

    def pull_json(self, pull):
        head = {
            "sha": pull.head,
            "ref": pull.branch,
            "repo": pull.head_repository and {"full_name": pull.head_repository},
        }
        # Like GitHub's, this is some past tip of the base branch.
        base = {"sha": self._merge_base(pull), "ref": "main", "repo": {"full_name": REPOSITORY}}
        facts = {"number": pull.number, "html_url": self.address(pull), "title": "Simplify", "state": "open"}
        return facts | {"body": pull.body, "draft": pull.draft, "user": user(pull.author), "head": head, "base": base}

    # The API.

    def answer(self, method, target, headers, data):
        path, _, query = target.partition("?")
        self.before_request(method, path)
        with self._lock:
            fault = self.faults.pop(len(self.requests), None)
            self.requests.append((method, path, headers))
            try:
                if fault == "500":
                    raise Refusal(500, "Server Error")
                if fault == "rate limit":
                    raise Refusal(403, "You have exceeded a secondary rate limit.", {"Retry-After": 0})
                if fault == "expired token":
                    raise Refusal(401, "Bad credentials")
                assert headers["User-Agent"]
                assert headers["X-GitHub-Api-Version"] == "2022-11-28"
                caller = self._caller(headers.get("Authorization", "").removeprefix("Bearer "))
                caller.query, caller.body = dict(parse_qsl(query)), json.loads(data) if data else None
                answer = self._graphql(caller) if path == "/api/graphql" else self._rest(method, path, caller)
            except Refusal as refusal:
                answer = refusal.answer
            except Exception:  # noqa: BLE001
                self.violations.append(f"{method} {path}\n{traceback.format_exc()[-1500:]}")
                answer = 400, {"message": "This breaks GitHub's description of its API."}, {}
        return None if fault == "lost answer" else answer

    def _caller(self, token):
        if token and token not in self.tokens:
            raise Refusal(401, "Bad credentials")
        if not token and self.is_private:
            raise Refusal(404, "Not Found")
        return Caller(*self.tokens.get(token, ("", False)))

    def _rest(self, method, full_path, caller):
        path = full_path.removeprefix("/api/v3")
        if path.startswith("/repos/octo/old-name/"):
            raise Refusal(301, "Moved", {"Location": self.api_url + path.replace("old-name", "shop")})
        template, found, status, handler = next(
            (template, found, status, handler)
            for verb, template, regex, status, handler in _ROUTES
            if verb == method and (found := regex.fullmatch(path))
        )
        arguments = [unquote(each) for each in found.groups()]
        if arguments and "/".join(arguments[:2]) != REPOSITORY:
            raise Refusal(404, "Not Found")
        if method != "GET" and not caller.can_write:
            raise Refusal(403, "Resource not accessible by integration")
        operation = github_specs.operation(method, template)
        operation.check_request(caller.query, caller.body)
        value, headers = handler(self, caller, *arguments[2:]), {}
        if isinstance(value, list):
            size, page = min(100, int(caller.query.get("per_page", 30))), int(caller.query.get("page", 1))
            if len(value) > size * page:
                headers["Link"] = f'<{self.url}{full_path}?{urlencode(caller.query | {"page": page + 1})}>; rel="next"'
            value = value[size * (page - 1) : size * page]
        return status, self._validated(operation, status, value), headers

    @staticmethod
    def _validated(operation, status, value):
        """GitHub sends null for a deleted account or fork, also where its description does not allow that."""
        if isinstance(value, dict) and "head" in value:
            reply = operation.reply(
                status,
                value | {"user": value["user"] or {}, "head": value["head"] | {"repo": value["head"]["repo"] or {}}},
            )
            reply["user"], reply["head"]["repo"] = (
                value["user"] and reply["user"],
                value["head"]["repo"] and reply["head"]["repo"],
            )
            return reply
        return operation.reply(status, value)

    def _pull(self, number):
        if int(number) - 1 not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[int(number) - 1]

    def _merge_base(self, pull, commit=None):
        return self.bare.git("merge-base", "main", commit or pull.head)

    @route("GET", "/user")
    def _user(self, caller):
        if caller.is_app:
            raise Refusal(403, "Resource not accessible by integration")
        return {"login": caller.login, "user_view_type": "private"}

    @route("GET", f"{_R}/pulls/{{pull_number}}")
    def _get_pull(self, _, number):
        return self.pull_json(self._pull(number))

    @route("GET", f"{_R}/collaborators/{{username}}/permission")
    def _permission(self, _, name):
        return {"permission": self.permissions.get(name, "read")}

    @route("GET", f"{_R}/issues/{{issue_number}}")
    def _issue(self, _, number):
        if int(number) not in self.issues:
            raise Refusal(404, "Not Found")
        return self.issues[int(number)]

    @route("GET", f"{_R}/contents/{{path}}")
    def _contents(self, caller, path):
        if not self.bare.git("ls-tree", caller.query["ref"], path):
            raise Refusal(404, "Not Found")
        text = self.bare.git("show", f"{caller.query['ref']}:{path}")
        return {"type": "file", "encoding": "base64", "content": base64.encodebytes(text.encode()).decode()}

    @route("GET", f"{_R}/pulls/{{pull_number}}/reviews")
    def _reviews(self, _, number):
        return [public(each) for each in self._pull(number).reviews]

    @route("POST", f"{_R}/pulls/{{pull_number}}/reviews")
    def _post_review(self, caller, number):
        pull, body = self._pull(number), caller.body
        assert body["event"] == "COMMENT"
        if not body["body"] or any(len(each["body"].encode()) > 65_536 for each in (body, *body["comments"])):
            raise Refusal(422, "Body is too long")
        for each in body["comments"]:
            patch = self.bare.git(
                "diff", self._merge_base(pull, body["commit_id"]), body["commit_id"], "--", each["path"]
            )
            hunks = [
                (int(start), int(size or 1)) for start, size in re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", patch)
            ]
            first, last = each.get("start_line", each["line"]), each["line"]
            if self.refuses_comments or not any(start <= first <= last < start + size for start, size in hunks):
                raise Refusal(422, "Line could not be resolved")
        for each in body["comments"]:
            self.add_comment(pull, caller.login, **each)
        return public(self.add_review(pull, caller.login, body["body"], body["commit_id"]))

    @route("PUT", f"{_R}/pulls/{{pull_number}}/reviews/{{review_id}}")
    def _edit_review(self, caller, number, id):
        review = next(each for each in self._pull(number).reviews if each["id"] == int(id))
        if review["user"]["login"] != caller.login:
            raise Refusal(403, "Only its author may edit a review")
        review.update(caller.body)
        return public(review)

    @route("GET", f"{_R}/pulls/{{pull_number}}/comments")
    def _comments(self, _, number):
        return [public(each) | {"reactions": {"-1": len(each["_thumbs_down"])}} for each in self._pull(number).comments]

    @route("POST", f"{_R}/pulls/{{pull_number}}/comments/{{comment_id}}/replies", 201)
    def _reply(self, caller, number, comment):
        pull = self._pull(number)
        assert int(comment) in [each["id"] for each in pull.threads]
        return public(self.add_comment(pull, caller.login, caller.body["body"], in_reply_to_id=int(comment)))

    @route("GET", f"{_R}/pulls/comments/{{comment_id}}/reactions")
    def _comment_reactions(self, _, id):
        comment = next(each for pull in self.pulls.values() for each in pull.comments if each["id"] == int(id))
        return [{"user": user(login), "content": "-1"} for login in comment["_thumbs_down"]]

    @route("GET", f"{_R}/issues/{{issue_number}}/reactions")
    def _reactions(self, _, number):
        return list(self._pull(number).reactions)

    @route("POST", f"{_R}/issues/{{issue_number}}/reactions", 201)
    def _react(self, caller, number):
        reactions = self._pull(number).reactions
        if all(each["user"]["login"] != caller.login for each in reactions):
            reactions.append({"id": next(self._ids), "user": user(caller.login), **caller.body})
        return reactions[-1]

    @route("DELETE", f"{_R}/issues/{{issue_number}}/reactions/{{reaction_id}}", 204)
    def _unreact(self, _, number, id):
        pull = self._pull(number)
        pull.reactions = [each for each in pull.reactions if each["id"] != int(id)]

    @route("DELETE", f"{_R}/issues/{{issue_number}}/labels/{{name}}")
    def _unlabel(self, _, number, name):
        if name not in self._pull(number).labels:
            raise Refusal(404, "Label does not exist")
        self._pull(number).labels.remove(name)
        return []

    @route("POST", f"{_R}/check-runs", 201)
    def _create_check(self, caller):
        if not caller.is_app:
            raise Refusal(403, "You must authenticate via a GitHub App.")
        app = {"slug": caller.login.removesuffix("[bot]")}
        self.checks.append({"id": next(self._ids), "app": app, "conclusion": None, "output": {}, "_annotations": []})
        return self._update_check(caller, self.checks[-1]["id"])

    @route("PATCH", f"{_R}/check-runs/{{check_run_id}}")
    def _update_check(self, caller, id):
        check, output = self._check(id), dict(caller.body.get("output", {}))
        if any(len(output.get(key, "").encode()) > 65_535 for key in ("summary", "text")):
            raise Refusal(422, "Only 65535 characters are allowed")
        check["_annotations"] += output.pop("annotations", [])
        check.update(caller.body | {"output": output})
        return public(check)

    def _check(self, id):
        return next(each for each in self.checks if each["id"] == int(id))

    @route("GET", f"{_R}/check-runs/{{check_run_id}}")
    def _get_check(self, _, id):
        return public(self._check(id))

    @route("GET", f"{_R}/commits/{{ref}}/check-runs")
    def _list_checks(self, _, commit):
        return {"check_runs": [public(each) for each in self.checks if each["head_sha"] == commit]}

    @route("POST", f"{_R}/statuses/{{sha}}", 201)
    def _set_status(self, caller, commit):
        if len(caller.body["description"]) > 140:
            raise Refusal(422, "description is too long")
        self.statuses.append(caller.body | {"creator": user(caller.login), "_commit": commit})
        return public(self.statuses[-1])

    def _graphql(self, caller):
        if not caller.login:
            raise Refusal(401, "This endpoint requires you to be authenticated.")
        schema, document = github_specs.graphql_schema(), graphql.parse(caller.body["query"])
        assert not graphql.validate(schema, document)

        def change(field, key, value):
            def resolve(_, input):
                if not caller.can_write:
                    raise graphql.GraphQLError(
                        "Resource not accessible by integration", extensions={"type": "FORBIDDEN"}
                    )
                id = int(input[field].rpartition("-")[2])
                records = (each for pull in self.pulls.values() for each in pull.reviews + pull.comments)
                next(each for each in records if each["id"] == id)[key] = value
                return {"clientMutationId": None}

            return resolve

        root = {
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

        commits = self.bare.git("rev-list", "--reverse", f"main..{pull.head}").split()
        return {
            "reviewThreads": threads,
            "reviews": {"nodes": [{"id": each["node_id"], "isMinimized": each["_folded"]} for each in pull.reviews]},
            "commits": {"nodes": [{"commit": self._commit_node(each)} for each in commits]},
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

    def serve_git(self, method, target, headers, data):
        login = base64.b64decode(headers.get("Authorization", "Basic ").removeprefix("Basic ")).decode()
        if (login or self.is_private) and login.removeprefix("x-access-token:") not in self.tokens:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        path, _, query = target.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], env=env, input=data, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(fields.pop("Status", "200")[:3]), body, fields


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner, data = self.server.owner, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        serve = owner.answer if self.path.startswith("/api/") else owner.serve_git
        if answer := serve(self.command, self.path, self.headers, data):
            status, body, headers = answer
            body = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

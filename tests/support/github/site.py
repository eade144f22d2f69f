"""The servers, and what all of a GitHub's repositories share: tokens, limits, ETags, paging and faults."""

import base64
import hashlib
import itertools
import json
import os
import subprocess
import threading
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode

from support import github_specs
from support.bodies import whole_body
from support.github.activity import Activity
from support.github.apps import APP_ID, Apps
from support.github.ci import Ci
from support.github.graph import Graph
from support.github.hooks import Forwarder, Hooks
from support.github.issues import Issues
from support.github.people import Listed, People
from support.github.pulls import Pulls
from support.github.routing import (
    ADMIN_TOKEN,
    APP_TOKEN,
    BOT,
    READ_ONLY_TOKEN,
    REPOSITORY,
    ROUTES,
    WRITER_TOKEN,
    Caller,
    Refusal,
)
from support.repos import Repo

FAULTS = ("500", "rate limit", "lost answer", "expired token")
HOURLY_LIMIT = 5000
_PERMISSIONS = {
    "/check-runs": "checks",
    "/statuses": "statuses",
    "/actions": "actions",
    "/git/": "contents",
    "/pulls": "pull-requests",
    "/issues": "issues",
    "/collaborators": "collaborators",
}


class Repository(Pulls, Activity, Ci, Graph, Hooks, Issues, Listed):
    """The API does not yet show what has its id in `lagging`. Each webhook goes to `on_webhook`."""

    def __init__(self, site, name, source):
        self.site, self.name, self.source = site, name, source
        self.permissions = {"writer": "write", "owner": "admin"}
        self.pulls, self.checks, self.statuses, self.runs = {}, [], [], []
        self.events, self.pushes, self.hooks, self.lagging = [], [], [], set()
        self.main, self.hides_checks, self.refuses_pushes, self.refuses_pulls = "0" * 40, False, False, False
        self.refuses_git = False
        # Gives the status with which a request to git fails, if it does.
        self.git_fault = lambda target: None
        self.on_commit = lambda commit: None
        self.on_webhook = self.deliver

    @cached_property
    def bare(self):
        bare = Repo(self.site.root / f"{self.name}.git", init=False)
        bare.path.mkdir(parents=True)
        bare.git("init", "-q", "--bare", "-b", "main")
        return bare


class GitHub(Repository, Apps, People):
    """The site, and its first repository. `faults` go by a request's number, and `outage` strikes them all.

    A request that it `holds_back` gets a 502, and takes effect at the next `land`.
    """

    def __init__(self, folder, source=None, clock=time.time):
        super().__init__(self, REPOSITORY, source)
        self.root, self.clock, self.repositories = folder, clock, {REPOSITORY: self}
        self.tokens = {
            APP_TOKEN: (BOT, True),
            READ_ONLY_TOKEN: (BOT, False),
            WRITER_TOKEN: ("writer", True),
            ADMIN_TOKEN: ("owner", True),
        }
        self.is_private = self.refuses_comments = False
        self.app_id, self.is_app_installed, self.refresh_tokens, self.user_token_life_s = APP_ID, True, {}, 8 * 3600
        # Only the benchmarks turn validation off.
        self.validates, self.minted, self.withheld = True, {}, set()
        self.profiles, self.pins, self.scopes, self.codes, self.signed_in = {}, {}, {}, {}, None
        self.after_request = lambda method, path: None
        self.requests, self.faults, self.violations, self.logs, self.headers = [], {}, [], {}, {}
        self.outage, self.retry_after, self.graphql_error = None, 0, None
        self.limit, self.spent, self.graphql_calls, self.reset_at = HOURLY_LIMIT, 0, 0, int(clock()) + 3600
        self.before_request = lambda method, path: None
        self.holds_back, self.held_back = lambda method, path: False, []
        self.new_id = itertools.count(1001).__next__
        self.lock = threading.RLock()
        self._servers = [_Server(("127.0.0.1", 0), _Handler) for _ in range(2)]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        self.api_url = f"{self.url}/api/v3"
        github_specs.graphql_schema()

    def __enter__(self):
        for server in self._servers:
            server.owner = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.outage = "lost answer"
        for server in self._servers:
            server.shutdown()
            server.server_close()
        if "forwarder" in vars(self):
            self.forwarder.close()
        assert not self.violations, self.violations[0]

    @cached_property
    def forwarder(self):
        return Forwarder(self)

    def environ(self, token):
        return {"GITHUB_SERVER_URL": self.url, "GITHUB_API_URL": self.api_url, "GITHUB_TOKEN": token}

    def add_repository(self, name):
        return self.repositories.setdefault(name, Repository(self, name, None))

    def stamp(self, offset_s=0):
        return datetime.fromtimestamp(self.clock() + offset_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def answer(self, method, target, headers, data):
        path, _, query = target.partition("?")
        self.before_request(method, path)
        if self.holds_back(method, path):
            self.held_back.append(partial(self._answer, method, path, query, headers, data))
            return 502, {"message": "Bad Gateway"}, {}
        return self._answer(method, path, query, headers, data)

    def land(self):
        """Carry out the writes that were held back."""
        while self.held_back:
            self.held_back.pop(0)()

    def _answer(self, method, path, query, headers, data):
        with self.lock:
            fault = self.faults.pop(len(self.requests), self.outage)
            self.requests.append((method, path, headers))
            if self.outage == "lost answer":
                return None
            if self.clock() >= self.reset_at:
                self.spent, self.reset_at = 0, int(self.clock()) + 3600
            try:
                if fault == "500":
                    raise Refusal(500, "Server Error")
                if fault == "rate limit":
                    raise Refusal(403, "You have exceeded a secondary rate limit.", {"Retry-After": self.retry_after})
                if fault == "expired token":
                    raise Refusal(401, "Bad credentials")
                assert headers["User-Agent"]
                assert headers["X-GitHub-Api-Version"] == "2022-11-28"
                caller = self._caller(headers.get("Authorization", "").removeprefix("Bearer "))
                caller.query, caller.body = dict(parse_qsl(query)), json.loads(data) if data else None
                if path == "/api/graphql":
                    self.graphql_calls += 1
                    variables = caller.body["variables"]
                    repository = self.repositories.get(f"{variables.get('owner')}/{variables.get('name')}", self)
                    answer = repository.graphql(caller)
                elif self.spent >= self.limit:
                    raise Refusal(403, "API rate limit exceeded")
                else:
                    answer = self._rest(method, path, caller, headers)
                    self.spent += answer[0] != 304
            except Refusal as refusal:
                answer = refusal.answer
            except Exception:  # noqa: BLE001
                self.violations.append(f"{method} {path}\n{traceback.format_exc()[-1500:]}")
                answer = 400, {"message": "This breaks GitHub's description of its API."}, {}
            left = {"X-RateLimit-Remaining": max(0, self.limit - self.spent), "X-RateLimit-Reset": self.reset_at}
            more = {"Date": _Handler.date_time_string(None, self.clock()), **left, **self.headers}
            if (scopes := self.scopes.get(headers.get("Authorization", "").removeprefix("Bearer "))) is not None:
                more["X-OAuth-Scopes"] = scopes
        return None if fault == "lost answer" else (*answer[:2], answer[2] | more)

    def _caller(self, token):
        if token.startswith("Basic "):
            return Caller(base64.b64decode(token[6:]).decode(), True, only=[])
        if token.count(".") == 2 and token not in self.tokens:
            return self.app_itself(token)
        if token in self.minted and self.clock() > self.minted[token]["expires_at"]:
            raise Refusal(401, "Bad credentials")
        if token and token not in self.tokens:
            raise Refusal(401, "Bad credentials")
        if not token and self.is_private:
            raise Refusal(404, "Not Found")
        return Caller(*self.tokens.get(token, ("", False)), only=self.minted.get(token, {}).get("repositories"))

    def _rest(self, method, full_path, caller, request_headers):
        path = full_path.removeprefix("/api/v3")
        if path.startswith("/repos/octo/old-name/"):
            raise Refusal(301, "Moved", {"Location": self.api_url + path.replace("old-name", "shop")})
        matches = [
            (template, found, status, handler)
            for verb, template, regex, status, handler in ROUTES
            if verb == method and (found := regex.fullmatch(path))
        ]
        template, found, status, handler = min(matches, key=lambda route: route[0].count("{"))
        arguments = [unquote(group) for group in found.groups()]
        is_in_one = template.startswith("/repos/")
        repository = self.repositories.get("/".join(arguments[:2]).lower()) if is_in_one else self
        if not repository or (is_in_one and not caller.reaches(repository.name)):
            raise Refusal(404, "Not Found")
        if method != "GET" and not caller.can_write and not template.startswith("/app-manifests"):
            raise Refusal(403, "Resource not accessible by integration")
        if self._is_withheld(method, template, caller):
            raise Refusal(403, "Resource not accessible by integration")
        operation = github_specs.operation(method, template)
        if caller.body == {} and (missing := operation.required_fields):
            raise Refusal(422, f"Invalid request. {missing[0]} wasn't supplied.")
        if self.validates:
            operation.check_request(caller.query, caller.body)
        value, following = _page(handler(repository, caller, *arguments[2 * is_in_one :]), caller.query)
        headers = {"Link": f'<{self.url}{full_path}?{urlencode(following)}>; rel="next"'} if following else {}
        if method == "GET":
            # For one page and one token. It does not cover the links.
            digest = hashlib.sha1(json.dumps([value, request_headers.get("Authorization")]).encode()).hexdigest()
            headers["ETag"] = f'W/"{digest}"'
            if request_headers.get("If-None-Match") == headers["ETag"]:
                return 304, None, {"ETag": headers["ETag"]}
        reply = operation.reply(status, value, validate=self.validates, beside=caller.undescribed)
        return (
            status,
            json.dumps(reply | caller.undescribed if caller.undescribed else reply).encode()
            if reply is not None
            else None,
            headers,
        )

    def _is_withheld(self, method, template, caller):
        """Whether the request needs a permission that is in `withheld`, or that only an App can have."""
        name = next((name for part, name in _PERMISSIONS.items() if part in template), None)
        needed = {f"{name}: read", f"{name}: write"} if method != "GET" else {f"{name}: read"}
        return bool(needed & self.withheld) or (name == "checks" and caller.body == {} and not caller.is_app)

    def serve_log(self, _method, target, headers, _data):
        if "Authorization" in headers:
            self.violations.append("A token was sent to the storage host.")
        log = self.logs.get(int(target.rpartition("/")[2]))
        return (404, b"", {}) if log is None else (200, log.encode("utf-8-sig"), {})

    def serve_git(self, method, target, headers, data):
        login = base64.b64decode(headers.get("Authorization", "Basic ").removeprefix("Basic ")).decode()
        path, _, query = target.partition("?")
        is_push, repository = "git-receive-pack" in target, self.repositories.get(path[1:].partition(".git/")[0])
        try:
            caller = self._caller(login.removeprefix("x-access-token:"))
        except Refusal:
            caller = None
        if repository and repository.refuses_git:
            return 403, b"", {}
        if repository and (status := repository.git_fault(target)):
            return status, b"", {}
        if not caller or (is_push and not login):
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        if is_push and not (
            repository and caller.can_write and caller.reaches(repository.name) and not repository.refuses_pushes
        ):
            return 403, b"Permission denied", {}
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "REMOTE_USER": caller.login,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], env=env, input=data, capture_output=True).stdout
        if is_push and method == "POST":
            with self.lock:
                for served in self.repositories.values():
                    served.after_push(repository, caller.login)
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(fields.pop("Status", "200")[:3]), body, fields


def _page(value, query):
    """One page of a list, bare or in an object, and the query for the next."""
    within = next(
        (
            key
            for key in ("check_runs", "workflow_runs", "jobs", "repositories")
            if isinstance(value, dict) and key in value
        ),
        None,
    )
    entries = value[within] if within else value
    if not isinstance(entries, list):
        return value, None
    size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
    part = entries[size * (page - 1) : size * page]
    return {within: part} if within else part, query | {"page": page + 1} if len(entries) > size * page else None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        owner, data = self.server.owner, whole_body(self)
        if data is None:
            self.close_connection = True
            return
        serve = {
            "api": owner.answer,
            "logs": owner.serve_log,
            "settings": owner.serve_page,
            "apps": owner.serve_page,
            "login": owner.serve_oauth,
        }.get(self.path.split("/")[1], owner.serve_git)
        answer = serve(self.command, self.path, self.headers, data)
        owner.after_request(self.command, self.path.partition("?")[0])
        self.close_connection = not answer
        if answer:
            status, body, headers = answer
            body = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
            self.send_response_only(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

"""Receiving webhooks over a WebSocket, through the relay of GitHub's that `gh webhook forward` uses."""

import base64
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from websockets.exceptions import InvalidHandshake, WebSocketException
from websockets.sync.client import ClientConnection, connect

from pullwright import __version__
from pullwright.domain.activity import Hint
from pullwright.domain.errors import Forbidden, ForgeError, Rejected
from pullwright.domain.text import one_line
from pullwright.github.client import Client, Json
from pullwright.github.events import webhooks
from pullwright.github.hosts import GitHubHost
from pullwright.github.payloads import parse_time

_SAME_MOMENT_S = 120
_LONGEST_FRAME = webhooks.MAX_PAYLOAD_BYTES * 3 // 2


class RelayConnection:
    """An open WebSocket on which GitHub delivers a repository's webhooks."""

    def __init__(self, socket: ClientConnection, secret: str) -> None:
        self._socket = socket
        self._secret = secret

    def hints(self) -> Iterator[Hint]:
        """Yield the hint of each signed delivery, and acknowledge every delivery, until the connection ends."""
        with suppress(WebSocketException, OSError):
            for frame in self._socket:
                status, hint = self._read(frame)
                if hint:
                    yield hint
                self._socket.send(json.dumps({"Status": status, "Header": {}, "Body": ""}))

    def close(self) -> None:
        self._socket.close()

    def _read(self, frame: str | bytes) -> tuple[int, Hint | None]:
        """Return the HTTP status with which to answer a delivery, and its hint if it has one."""
        try:
            fields = _with_lowercase_keys(json.loads(frame))
            headers = {
                name: str(values[0]) for name, values in _with_lowercase_keys(fields["header"]).items() if values
            }
            body = base64.b64decode(fields["body"])
        except (ValueError, KeyError, TypeError, AttributeError):
            return 400, None
        if not webhooks.is_signed(self._secret, body, headers.get("x-hub-signature-256", "")):
            return 401, None
        return 200, webhooks.read_hint(headers.get("x-github-event", ""), body)


class RelayApi:
    """Creates and removes the hook that relays one repository's webhooks."""

    def __init__(self, client: Client, repository: str) -> None:
        self._client = client
        self._root = f"/repos/{repository}"

    def access(self) -> int:
        """Return the token's access to the repository: 2 for an admin, 1 for another writer, and else 0."""
        permissions = self._client.get(self._root).get("permissions") or {}
        return 2 if permissions.get("admin") else int(bool(permissions.get("push")))

    def is_admin(self) -> bool:
        return self.access() == 2

    @contextmanager
    def open(self, asked_at: float, remember: Callable[[int], None]) -> Iterator[RelayConnection]:
        """Create a hook, connect to its WebSocket, activate it, and yield the connection.

        The hook's id goes to `remember` before the hook is active. Raises Rejected or Forbidden if GitHub refuses.
        """
        secret = secrets.token_hex(32)
        config = {"content_type": "json", "insecure_ssl": "0", "url": "", "secret": secret}
        request = {"name": "cli", "events": list(webhooks.EVENTS), "active": False, "config": config}
        try:
            hook = self._client.write("POST", f"{self._root}/hooks", request, look=lambda: self._unfinished(asked_at))
        except Rejected as error:
            if "already exists" in error.cause:
                raise Rejected("Another program is forwarding this repository's webhooks.") from None
            raise
        remember(hook["id"])
        if "ws_url" not in hook:
            raise ForgeError("GitHub gave no address for the relay.")
        with ExitStack() as stack:
            try:
                socket = stack.enter_context(
                    connect(
                        _trusted(hook["ws_url"], self._client.host),
                        additional_headers={"Authorization": self._client.token() or ""},
                        user_agent_header=f"pullwright/{__version__}",
                        max_size=_LONGEST_FRAME,
                        close_timeout=1,
                    )
                )
            except (WebSocketException, OSError) as error:
                kind = Rejected if isinstance(error, InvalidHandshake) else ForgeError
                raise kind(f"GitHub's relay did not let us connect ({one_line(str(error))}).") from None
            self._client.write("PATCH", f"{self._root}/hooks/{hook['id']}", {"active": True})
            yield RelayConnection(socket, secret)

    def remove(self, hook: int | None, asked_at: float) -> None:
        """Delete our hook. With no id, look for one that our request at `asked_at` made, whose answer was lost.

        Raises Forbidden unless we are an admin, as GitHub tells everyone else that no hook is there.
        """
        try:
            if hook := hook or (self._unfinished(asked_at) or {}).get("id"):
                self._client.write("DELETE", f"{self._root}/hooks/{hook}")
        except Forbidden:
            if not self.is_admin():
                raise

    def _unfinished(self, asked_at: float) -> Json:
        """Return the inactive hook that we created at `asked_at`, or None.

        Anyone else's hook is active, or has other events, or was made at another time.
        """
        for hook in self._client.pages(f"{self._root}/hooks"):
            is_like_ours = hook["name"] == "cli" and sorted(hook["events"]) == sorted(webhooks.EVENTS)
            if is_like_ours and not hook["active"] and abs(parse_time(hook["created_at"]) - asked_at) < _SAME_MOMENT_S:
                return hook
        return None


def _trusted(address: str, host: GitHubHost) -> str:
    """Return the relay's address if it may be sent our token, and raise Rejected otherwise.

    It must be on GitHub's own host or one under it, and as secure as GitHub's own address.
    """
    url, server = urlsplit(address), urlsplit(host.server_url)
    schemes = ("wss", "ws") if server.scheme == "http" else ("wss",)
    if url.scheme not in schemes or not f".{url.hostname}".endswith(f".{server.hostname}"):
        raise Rejected(f"GitHub's relay is at {one_line(str(url.hostname))}, which gets no token from us.")
    return address


def _with_lowercase_keys(fields: Json) -> dict[str, Json]:
    return {name.lower(): value for name, value in fields.items()}

"""Webhooks, and the forwarder behind `gh webhook forward`."""

import base64
import hmac
import json
import logging
import threading
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.github.routing import R, Refusal, public, route


def signed(secret, body):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


class Hooks:
    def emit(self, name, action, **payload):
        payload |= {"repository": {"full_name": self.name}} | ({"action": action} if action else {})
        self.on_webhook(name, json.dumps(payload, ensure_ascii=False).encode("utf-8", "replace"))

    @property
    def is_relayed(self):
        return any(hook["active"] and hook["_socket"] for hook in self.hooks)

    def deliver(self, name, body, *, secret=None, delivery=None):
        for hook in self.hooks:
            if hook["active"] and hook["_socket"] and name in hook["events"]:
                headers = {
                    "X-Github-Event": [name],
                    "X-Github-Delivery": [delivery or str(self.site.new_id())],
                    "X-Hub-Signature-256": [signed(secret or hook["_secret"], body)],
                }
                with suppress(ConnectionClosed):
                    hook["_socket"].send(json.dumps({"Header": headers, "Body": base64.b64encode(body).decode()}))

    def drop_relay(self):
        for hook in self.hooks:
            if socket := hook["_socket"]:
                hook["_socket"] = None
                socket.close_socket()

    def add_hook(self, events=("push",), active=True, secret=""):
        hook = {"id": self.site.new_id(), "name": "cli", "events": list(events), "active": active}
        self.hooks.append(hook | {"created_at": self.site.stamp(), "_secret": secret, "_socket": None})
        return self.hooks[-1]

    def _hook(self, caller, id=None):
        found = [hook for hook in self.hooks if str(hook["id"]) == id]
        if self.permissions.get(caller.login) != "admin" or (id and not found):
            raise Refusal(404, "Not Found")
        return found[0] if id else None

    @route("GET", R)
    def _repository(self, caller):
        role = self.permissions.get(caller.login)
        permissions = {"admin": role == "admin", "push": bool(role), "pull": True}
        facts = {"full_name": self.name, "private": self.is_hidden, "default_branch": "main", "has_issues": True}
        return facts | {"permissions": permissions}

    @route("GET", f"{R}/hooks")
    def _hooks(self, caller):
        self._hook(caller)
        return [public(hook) for hook in self.hooks]

    @route("POST", f"{R}/hooks", 201)
    def _create_hook(self, caller):
        self._hook(caller)
        assert (caller.body["name"], caller.body["active"], caller.body["config"]["content_type"]) == (
            "cli",
            False,
            "json",
        )
        if self.hooks:
            raise Refusal(422, "Hook already exists on this repository")
        hook = self.add_hook(caller.body["events"], False, caller.body["config"]["secret"])
        caller.undescribed = {"ws_url": f"{self.site.forwarder.url}/{self.name}/{hook['id']}"}
        return public(hook)

    @route("PATCH", f"{R}/hooks/{{hook_id}}")
    def _edit_hook(self, caller, id):
        # A client may finish its handshake, and switch the hook on, before our side of the connection is ready.
        if connected := self._hook(caller, id).get("_connected"):
            connected.wait(10)
        self._hook(caller, id).update(caller.body)
        return public(self._hook(caller, id))

    @route("DELETE", f"{R}/hooks/{{hook_id}}", 204)
    def _delete_hook(self, caller, id):
        self.hooks.remove(self._hook(caller, id))


class Forwarder:
    """`answers` holds the status that the client gave to each delivery."""

    def __init__(self, site):
        self._site, self.answers, self.closes_at_once = site, [], False
        quiet = logging.getLogger("forwarder")
        quiet.disabled = True
        self._server = serve(self._talk, "127.0.0.1", 0, process_request=self._admit, logger=quiet, close_timeout=1)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()

    def _admit(self, socket, request):
        name, _, id = request.path[1:].rpartition("/")
        hooks = [hook for hook in self._site.repositories[name].hooks if hook["id"] == int(id)]
        # The token comes with no scheme word.
        if request.headers.get("Authorization") not in self._site.tokens or not hooks:
            return socket.respond(401, "Unauthorized")
        socket.hook = hooks[0]
        socket.hook["_connected"] = threading.Event()
        return None

    def _talk(self, socket):
        socket.hook["_socket"] = socket
        socket.hook["_connected"].set()
        with suppress(ConnectionClosed):
            for frame in () if self.closes_at_once else socket:
                self.answers.append(json.loads(frame)["Status"])
        socket.hook["_socket"] = None

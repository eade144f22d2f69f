"""A scripted model behind Ollama's habits: a window that shows once a model is loaded, and overflows in silence."""

import json
import threading

from support.model_server import Heard, ModelServer


class Ollama(ModelServer):
    """`dropped` counts the requests that lost a message, and `most_at_once` the requests that met in the server."""

    def __init__(self, window):
        super().__init__()
        self.window, self.loaded, self.dropped, self.most_at_once = window, [], 0, 0
        self._under_way, self.is_behind_a_proxy = set(), False

    def serve(self, method, path, headers, data):
        if path == "/api/ps" and not self.is_behind_a_proxy:
            return 200, {"models": [{"name": name, "context_length": self.window} for name in self.loaded]}, {}
        if path == "/api/generate":
            name = json.loads(data)["model"]
            self.loaded = [name if ":" in name else f"{name}:latest"]
            return 200, {"done": True, "done_reason": "load"}, {}
        self._under_way.add(threading.get_ident())
        self.most_at_once = max(self.most_at_once, len(self._under_way))
        try:
            return super().serve(method, path, headers, data)
        finally:
            self._under_way.remove(threading.get_ident())

    def answer(self, heard):
        system, *messages = heard.body["messages"]
        messages = [part for message in messages for part in _one_for_each_part(message)]
        while len(messages) > 1 and self._tokens(heard, [system, *messages]) > self.window:
            messages.pop(0)
            self.dropped += 1
        kept = Heard("chat", heard.body | {"messages": [system, *messages]}, heard.headers, heard.path)
        kept.is_trimmed = super().count(kept.blocks) > self.window
        return super().answer(kept)

    def count(self, blocks):
        """A single message that is too long is cut to the window."""
        return min(self.window, super().count(blocks))

    def _tokens(self, heard, messages):
        return super().count(Heard("chat", heard.body | {"messages": messages}, {}).blocks)


def _one_for_each_part(message):
    parts = message["content"] if isinstance(message.get("content"), list) else None
    return [message | {"content": part["text"]} for part in parts] if parts else [message]

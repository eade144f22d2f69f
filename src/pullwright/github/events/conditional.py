"""Reads with ETags. An unchanged answer costs none of the hourly limit, and is not parsed again."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar, cast

from pullwright.domain.errors import ForgeError
from pullwright.github.client import MOST_PAGES, Client, Json, next_page

T = TypeVar("T")

PAGE_SIZE = 100
_MOST_KEPT = 10_000


@dataclass(frozen=True, kw_only=True)
class _Kept:
    etag: str | None
    value: Any
    following: str | None


class Conditional:
    """One token's answers. What is kept is `read`'s result, so an address must always be read the same way."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._kept: OrderedDict[tuple[str, ...], _Kept] = OrderedDict()
        self._lock = threading.Lock()
        self._last = threading.local()

    def server_time(self) -> float | None:
        """GitHub's own clock, at this thread's last answer."""
        try:
            return parsedate_to_datetime(self._last.date).timestamp()
        except (AttributeError, ValueError):
            return None

    def get(self, path: str, read: Callable[[Json], T], *, is_final: bool = False, **query: str) -> T:
        """What `is_final` can never change, and is asked for once."""
        return cast(T, self._ask(self.client.host.api_url + path, read, query, is_final).value)

    def pages(self, path: str, read: Callable[[Json], T], *, within: str = "", **query: str) -> list[T]:
        def read_page(body: Json) -> list[T]:
            return [read(each) for each in (body[within] if within else body)]

        entries: list[T] = []
        for page in range(1, MOST_PAGES + 1):
            paging = {"per_page": str(PAGE_SIZE), "page": str(page)}
            kept = self._ask(self.client.host.api_url + path, read_page, query | paging)
            entries += kept.value
            # A full page stays unchanged when a next one appears, so its 304 says nothing of that one.
            if len(kept.value) < PAGE_SIZE and not kept.following:
                return entries
        raise ForgeError(f"{path} has more than {MOST_PAGES} pages.")

    def newest_first(self, path: str, read: Callable[[Json], T], **query: str) -> Iterator[T]:
        """A list that grows at its start. The caller stops when it has enough."""
        url: str | None = self.client.host.api_url + path
        query["per_page"] = str(PAGE_SIZE)
        for _ in range(MOST_PAGES):
            if not url:
                return
            kept = self._ask(url, lambda body: [read(each) for each in body], query)
            yield from kept.value
            url, query = kept.following, {}

    def _ask(self, url: str, read: Callable[[Json], Any], query: dict[str, str], is_final: bool = False) -> _Kept:
        key = (url, *(f"{name}={value}" for name, value in query.items()))
        kept = self._kept.get(key)
        if kept and is_final:
            return kept
        answer, response = self.client.get_if_changed(url, query, kept.etag if kept else None)
        self._last.date = response.headers.get("date", "")
        if kept and response.status_code == 304:
            kept = _Kept(etag=kept.etag, value=kept.value, following=next_page(response) or kept.following)
        else:
            kept = _Kept(etag=response.headers.get("etag"), value=read(answer), following=next_page(response))
        with self._lock:
            self._kept[key] = kept
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return kept

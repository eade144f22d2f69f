"""Conditional requests, with ETags. An unchanged answer costs none of the hourly limit, and is not parsed again."""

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
_MOST_CACHED = 10_000


@dataclass(frozen=True, kw_only=True)
class _CachedAnswer:
    """A cached answer: its ETag, its parsed value, and the address of the next page."""

    etag: str | None
    value: Any
    following: str | None


class Conditional:
    """Makes GET requests with one token, and caches their answers by ETag.

    The cache holds the result of the caller's `read`, so an address must always be read with the same function.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._cache: OrderedDict[tuple[str, ...], _CachedAnswer] = OrderedDict()
        self._lock = threading.Lock()
        self._last = threading.local()

    def server_time(self) -> float | None:
        """Return the time on GitHub's clock at this thread's last response, or None if it is not known."""
        try:
            return parsedate_to_datetime(self._last.date).timestamp()
        except (AttributeError, ValueError):
            return None

    def get(self, path: str, read: Callable[[Json], T], *, is_final: bool = False, **query: str) -> T:
        """Fetch a path, and return what `read` makes of its JSON. An answer that `is_final` is fetched only once."""
        return cast(T, self._fetch(self.client.host.api_url + path, read, query, is_final).value)

    def pages(self, path: str, read: Callable[[Json], T], *, within: str = "", **query: str) -> list[T]:
        """Fetch every page of a list, and `read` each item. `within` is the field that holds a page's items, if any."""

        def read_page(body: Json) -> list[T]:
            return [read(item) for item in (body[within] if within else body)]

        entries: list[T] = []
        for page in range(1, MOST_PAGES + 1):
            paging = {"per_page": str(PAGE_SIZE), "page": str(page)}
            cached = self._fetch(self.client.host.api_url + path, read_page, query | paging)
            entries += cached.value
            # A full page stays unchanged when a next one appears, so its 304 says nothing of that one.
            if len(cached.value) < PAGE_SIZE and not cached.following:
                return entries
        raise ForgeError(f"{path} has more than {MOST_PAGES} pages.")

    def newest_first(self, path: str, read: Callable[[Json], T], **query: str) -> Iterator[T]:
        """Yield the items of a list that grows at its start, fetching pages only until the caller stops."""
        url: str | None = self.client.host.api_url + path
        query["per_page"] = str(PAGE_SIZE)
        for _ in range(MOST_PAGES):
            if not url:
                return
            cached = self._fetch(url, lambda body: [read(item) for item in body], query)
            yield from cached.value
            url, query = cached.following, {}

    def _fetch(
        self, url: str, read: Callable[[Json], Any], query: dict[str, str], is_final: bool = False
    ) -> _CachedAnswer:
        """Return the answer at an address: the cached one if it is unchanged, and else a new one, which is cached."""
        key = (url, *(f"{name}={value}" for name, value in query.items()))
        cached = self._cache.get(key)
        if cached and is_final:
            return cached
        answer, response = self.client.get_if_changed(url, query, cached.etag if cached else None)
        self._last.date = response.headers.get("date", "")
        if cached and response.status_code == 304:
            cached = _CachedAnswer(
                etag=cached.etag, value=cached.value, following=next_page(response) or cached.following
            )
        else:
            cached = _CachedAnswer(etag=response.headers.get("etag"), value=read(answer), following=next_page(response))
        with self._lock:
            self._cache[key] = cached
            self._cache.move_to_end(key)
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
        return cached

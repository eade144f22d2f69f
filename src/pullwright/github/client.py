"""HTTP to GitHub: the token, redirects, rate limits, paging, and retries that never write twice."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx2

from pullwright import __version__
from pullwright.domain.errors import Forbidden, ForgeError, NotFound, RateLimited, Rejected, Unauthorized, UsageError
from pullwright.domain.text import count, one_line
from pullwright.github.hosts import GitHubHost
from pullwright.github.quota import Quota, Throttle

Json = Any
Look = Callable[[], Json | None]

_BACKOFF_S = (1, 3, 9)
# GitHub gives up on a request after ten seconds, and its write may land at any time until then.
_LANDING_S = (1, 3, 5)
_LONGEST_WAIT_S = 300
_MOST_HOPS = 4
_DOWNLOAD_S = 20
MOST_PAGES = 100
HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": f"pullwright/{__version__}",
    "X-GitHub-Api-Version": "2022-11-28",
}


class Client:
    """`token` is asked before each request, so that it can be renewed.

    A client that is not `patient` never sleeps through an outage or a rate limit: its caller has a schedule.
    """

    def __init__(
        self,
        host: GitHubHost,
        token: Callable[[], str | None],
        sleep: Callable[[float], None] = time.sleep,
        *,
        patient: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.host = host
        self.token = token
        self.quota = Quota(clock)
        self._api = httpx2.URL(host.api_url)
        self._sleep = sleep
        self._longest_wait_s: float = _LONGEST_WAIT_S if patient else 0
        self._clock = clock
        self.writes = Throttle(clock)
        self.is_read_only = False
        self._on_refused: Callable[[], None] = lambda: None
        self._http = httpx2.Client(headers=HEADERS, timeout=httpx2.Timeout(30, connect=10))

    def close(self) -> None:
        self._http.close()

    def with_token(
        self,
        token: Callable[[], str | None],
        on_refused: Callable[[], None] = lambda: None,
        *,
        longest_wait_s: float | None = None,
    ) -> "Client":
        """Shares this one's connections and limits. `on_refused` is called before a refused token is asked anew."""
        other = copy.copy(self)
        other.token, other._on_refused = token, on_refused
        other._longest_wait_s = self._longest_wait_s if longest_wait_s is None else longest_wait_s
        return other

    def need_token(self, purpose: str) -> None:
        if not self.token():
            raise UsageError(f"{purpose} needs a token.", "Set GITHUB_TOKEN, or run `gh auth login`.")

    def get(self, path: str, **query: str) -> Json:
        return self._request("GET", self.host.api_url + path, query=query)[0]

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        body, response = self._request("GET", self.host.api_url + path, query={"per_page": "100", **query})
        for _ in range(MOST_PAGES):
            yield from body
            if not (following := next_page(response)):
                return
            body, response = self._request("GET", following)
        raise ForgeError(f"{path} has more than {MOST_PAGES} pages.")

    def write(
        self,
        method: str,
        path: str,
        body: Json = None,
        *,
        look: Look | None = None,
        tidy: Callable[[], None] | None = None,
        paced: bool = True,
    ) -> Json:
        """After a lost answer, `look` finds out whether the write arrived. Omit it only if a repeat is harmless.

        A write can land long after its answer was lost. So if it was sent again, `tidy` later removes a second copy.
        """
        self._refuse_if_read_only()
        if paced:
            self._pace()
        misses: list[None] = []

        def look_for_a_while() -> Json:
            for pause_s in _LANDING_S if look else ():
                self._sleep(pause_s)
                if look and (found := look()) is not None:
                    return found
            misses.append(None)
            return None

        try:
            answer = self._request(method, self.host.api_url + path, body=body, look=look and look_for_a_while)[0]
        except Rejected:
            # The first copy may have landed after all, and be why the second is refused.
            if not (misses and look and (answer := look()) is not None):
                raise
        if misses and tidy:
            self._sleep(_LANDING_S[-1])
            with suppress(ForgeError):
                tidy()
        return answer

    def graphql(self, query: str, **variables: object) -> Json:
        """A query's answer may have gaps where the token lacks a permission. Mutations must be safe to repeat."""
        if query.startswith("mutation"):
            self._refuse_if_read_only()
            self._pace()
        answer, _ = self._request("POST", self.host.graphql_url, body={"query": query, "variables": variables})
        if not any((answer.get("data") or {}).values()):
            errors = answer.get("errors") or [{}]
            kind = Forbidden if errors[0].get("type") in ("FORBIDDEN", "NOT_FOUND") else Rejected
            raise kind(f"GitHub refused a GraphQL request: {one_line(str(errors[0].get('message')))}")
        return answer["data"]

    def get_if_changed(self, url: str, query: Mapping[str, str], etag: str | None) -> tuple[Json, httpx2.Response]:
        answer, response = self._request("GET", url, query=query, etag=etag)
        assert response is not None
        return answer, response

    def download_tail(self, path: str, limit: int) -> bytes:
        """The end of a file that GitHub keeps on a storage host, which gets no token."""
        target, tail = httpx2.URL(self.host.api_url + path), bytearray()
        deadline = self._clock() + _DOWNLOAD_S
        try:
            for _ in range(_MOST_HOPS):
                headers = self._authorization() if self._is_api(target) else {}
                with self._http.stream("GET", target, headers=headers) as response:
                    if response.has_redirect_location:
                        target = target.join(response.headers["location"])
                        continue
                    for chunk in response.raise_for_status().iter_bytes():
                        tail += chunk
                        del tail[:-limit]
                        if self._clock() > deadline:
                            raise ForgeError(f"GitHub did not give all of {path} within {_DOWNLOAD_S} s.")
                    return bytes(tail)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ForgeError(f"GitHub did not give {path} ({type(error).__name__}).") from None
        raise ForgeError(f"GitHub redirects {path} without end.")

    def _refuse_if_read_only(self) -> None:
        if self.is_read_only:
            raise Forbidden("Nothing is written to GitHub in shadow mode.")

    def _pace(self) -> None:
        if wait_s := self.writes.take():
            self._sleep(wait_s)

    def _request(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json = None,
        look: Look | None = None,
        etag: str | None = None,
    ) -> tuple[Json, httpx2.Response | None]:
        """The answer, and its response unless it was `look` that found it."""
        what = f"{method} {url.removeprefix(self.host.api_url).partition('?')[0]}"
        resource = "graphql" if url == self.host.graphql_url else "core"
        if (blocked_s := self.quota.blocked_until(resource) - self._clock()) > self._longest_wait_s:
            raise self._limited(blocked_s)
        renewed = False
        for backoff_s in (*([wait_s for wait_s in _BACKOFF_S if wait_s <= self._longest_wait_s] or [0]), None):
            try:
                response = self._send(method, url, query, body, etag)
                answer = response.json() if response.is_success and response.content else None
            except (httpx2.HTTPError, ValueError) as error:
                trouble, wait_s, maybe_arrived = one_line(str(error)) or type(error).__name__, backoff_s, True
            else:
                limited_s = self.quota.note(response, answer, resource)
                if limited_s is None and (response.is_success or (etag and response.status_code == 304)):
                    return answer, response
                trouble = f"HTTP {response.status_code}: {_message(response)}"
                maybe_arrived = response.status_code >= 500
                if limited_s is not None:
                    if limited_s > self._longest_wait_s:
                        raise self._limited(limited_s)
                    wait_s = None if backoff_s is None else int(limited_s)
                elif response.status_code == 401 and not renewed:
                    renewed, wait_s = True, 0
                    self._on_refused()
                elif maybe_arrived:
                    wait_s = backoff_s
                else:
                    raise _refusal(response, what, trouble)
            if wait_s is not None:
                self._sleep(wait_s)
            if maybe_arrived and look and (found := look()) is not None:
                return found, None
            if wait_s is None:
                break
        raise ForgeError(f"GitHub did not answer {what} ({trouble}).", "Check GITHUB_API_URL, or try again later.")

    def _limited(self, seconds: float) -> RateLimited:
        remedy = "Try again then." if self.token() else "Set GITHUB_TOKEN for a higher limit."
        cause = f"GitHub's rate limit is spent for {count(math.ceil(seconds / 60), 'minute')}."
        return RateLimited(cause, remedy, seconds)

    def _send(
        self, method: str, url: str, query: Mapping[str, str] | None, body: Json, etag: str | None
    ) -> httpx2.Response:
        target = httpx2.URL(url, params=query) if query else httpx2.URL(url)
        for _ in range(_MOST_HOPS):
            if not self._is_api(target):
                raise ForgeError(f"GitHub pointed to another host, {target.host}, which gets no token from us.")
            headers = self._authorization() | ({"If-None-Match": etag} if etag else {})
            response = self._http.request(method, target, json=body, headers=headers)
            if response.status_code not in (301, 302, 307, 308) or "location" not in response.headers:
                break
            target = target.join(response.headers["location"])
        return response

    def _is_api(self, target: httpx2.URL) -> bool:
        return (target.scheme, target.host, target.port) == (self._api.scheme, self._api.host, self._api.port)

    def _authorization(self) -> dict[str, str]:
        token = self.token()
        return {"Authorization": f"Bearer {token}"} if token else {}


def next_page(response: httpx2.Response | None) -> str | None:
    return response.links.get("next", {}).get("url") if response is not None else None


def _message(response: httpx2.Response) -> str:
    try:
        body = response.json()
        details = (each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors") or ())
        return one_line(" ".join(map(str, (body["message"], *details))), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _refusal(response: httpx2.Response, what: str, trouble: str) -> ForgeError:
    if response.status_code == 401:
        return Unauthorized("GitHub refused the token: it is wrong or has expired.", "Set a new GITHUB_TOKEN.")
    if response.status_code in (403, 404, 410):
        needs = one_line(response.headers.get("x-accepted-github-permissions", ""))
        remedy = f"The token needs: {needs}." if needs else "Check the name. A private repository needs GITHUB_TOKEN."
        return (NotFound if response.status_code == 404 else Forbidden)(f"GitHub refused {what} ({trouble}).", remedy)
    return (Rejected if response.status_code == 422 else ForgeError)(f"GitHub refused {what} ({trouble}).")

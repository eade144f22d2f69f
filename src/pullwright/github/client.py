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
    """An HTTP client for GitHub's REST and GraphQL APIs, which retries and keeps to the rate limits.

    `token` is called before each request, so that it can be renewed. A client that is not `patient` never sleeps
    through an outage or a rate limit, as its caller will try again on its own schedule.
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
        """Return a client with another token, which shares this one's connections and limits.

        When GitHub refuses the token, `on_refused` is called before `token` is called again.
        """
        client = copy.copy(self)
        client.token = token
        client._on_refused = on_refused
        client._longest_wait_s = self._longest_wait_s if longest_wait_s is None else longest_wait_s
        return client

    def need_token(self, purpose: str) -> None:
        """Raise a UsageError that names `purpose` if there is no token."""
        if not self.token():
            raise UsageError(f"{purpose} needs a token.", "Set GITHUB_TOKEN, or run `gh auth login`.")

    def get(self, path: str, **query: str) -> Json:
        return self._request("GET", self.host.api_url + path, query=query)[0]

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        """Yield the items of a paged list, fetching each page when it is needed."""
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
        """Send a request that changes something, and return GitHub's answer.

        If the answer is lost, `look` finds out whether the write arrived: it returns what was written, or None. Omit it
        only if a repeat is harmless. A write can land long after its answer was lost. So if it was sent again, `tidy`
        is then called to remove a second copy. A write that is not `paced` skips the throttle.
        """
        self._refuse_if_read_only()
        if paced:
            self._pace()
        was_missing = False

        def look_for_a_while() -> Json:
            nonlocal was_missing
            for pause_s in _LANDING_S if look else ():
                self._sleep(pause_s)
                if look and (written := look()) is not None:
                    return written
            was_missing = True
            return None

        try:
            answer = self._request(method, self.host.api_url + path, body=body, look=look and look_for_a_while)[0]
        except Rejected:
            # The first copy may have landed after all, and be why the second is refused.
            if not (was_missing and look and (answer := look()) is not None):
                raise
        if was_missing and tidy:
            self._sleep(_LANDING_S[-1])
            with suppress(ForgeError):
                tidy()
        return answer

    def graphql(self, query: str, **variables: object) -> Json:
        """Run a GraphQL query or mutation, and return its data.

        The data may have gaps where the token lacks a permission. Mutations must be safe to repeat.
        """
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
        """Make a conditional GET, and return its JSON and its response. The JSON is None if the ETag still matches."""
        answer, response = self._request("GET", url, query=query, etag=etag)
        assert response is not None
        return answer, response

    def download_tail(self, path: str, limit: int) -> bytes:
        """Return the last `limit` bytes of a file, such as a job's log. The host that stores it gets no token."""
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
        """Wait until the throttle allows another write."""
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
        """Send a request, retrying after outages, short rate limits and one refused token.

        Return the JSON and the response. If the answer was lost and `look` finds the write, return what it found and
        None.
        """
        what = f"{method} {url.removeprefix(self.host.api_url).partition('?')[0]}"
        resource = "graphql" if url == self.host.graphql_url else "core"
        if (blocked_s := self.quota.blocked_until(resource) - self._clock()) > self._longest_wait_s:
            raise self._limited(blocked_s)
        renewed = False
        backoffs_s = [wait_s for wait_s in _BACKOFF_S if wait_s <= self._longest_wait_s] or [0]
        # None marks the last attempt, after which there is no wait.
        for backoff_s in (*backoffs_s, None):
            try:
                response = self._send(method, url, query, body, etag)
                answer = response.json() if response.is_success and response.content else None
            except (httpx2.HTTPError, ValueError) as error:
                trouble = one_line(str(error)) or type(error).__name__
                wait_s = backoff_s
                maybe_arrived = True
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
                    renewed = True
                    wait_s = 0
                    self._on_refused()
                elif maybe_arrived:
                    wait_s = backoff_s
                else:
                    raise _refusal(response, what, trouble)
            if wait_s is not None:
                self._sleep(wait_s)
            if maybe_arrived and look and (written := look()) is not None:
                return written, None
            if wait_s is None:
                break
        raise ForgeError(f"GitHub did not answer {what} ({trouble}).", "Check GITHUB_API_URL, or try again later.")

    def _limited(self, seconds: float) -> RateLimited:
        """Build the error for a rate limit that lasts this many seconds more."""
        remedy = "Try again then." if self.token() else "Set GITHUB_TOKEN for a higher limit."
        cause = f"GitHub's rate limit is spent for {count(math.ceil(seconds / 60), 'minute')}."
        return RateLimited(cause, remedy, seconds)

    def _send(
        self, method: str, url: str, query: Mapping[str, str] | None, body: Json, etag: str | None
    ) -> httpx2.Response:
        """Send one request, following redirects only within the API's host."""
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
    """Return the address of the next page, from a response's Link header, or None."""
    return response.links.get("next", {}).get("url") if response is not None else None


def _message(response: httpx2.Response) -> str:
    """Return GitHub's error message as one line, or else the status's reason phrase."""
    try:
        body = response.json()
        details = (error.get("message", "") if isinstance(error, dict) else error for error in body.get("errors") or ())
        return one_line(" ".join(map(str, (body["message"], *details))), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _refusal(response: httpx2.Response, what: str, trouble: str) -> ForgeError:
    """Build the error that fits a refused request's status."""
    if response.status_code == 401:
        return Unauthorized("GitHub refused the token: it is wrong or has expired.", "Set a new GITHUB_TOKEN.")
    if response.status_code in (403, 404, 410):
        needs = one_line(response.headers.get("x-accepted-github-permissions", ""))
        remedy = f"The token needs: {needs}." if needs else "Check the name. A private repository needs GITHUB_TOKEN."
        kind = NotFound if response.status_code == 404 else Forbidden
        return kind(f"GitHub refused {what} ({trouble}).", remedy)
    if response.status_code == 422:
        return Rejected(f"GitHub refused {what} ({trouble}).")
    return ForgeError(f"GitHub refused {what} ({trouble}).")

"""HTTP to GitHub: the token, redirects, rate limits, paging, and retries that never write twice."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import httpx2

from pullwright import __version__
from pullwright.domain.errors import Forbidden, ForgeError, Rejected
from pullwright.domain.text import one_line
from pullwright.github.hosts import Host

Json = Any
Look = Callable[[], Json | None]

_BACKOFF_S = (1, 3, 9)
_LONGEST_WAIT_S = 300
_UNPACED_WRITES = 6
_MOST_PAGES = 100


class Client:
    """`token` is asked before each request, so that it can be renewed."""

    def __init__(
        self, host: Host, token: Callable[[], str | None], sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self.host = host
        self.token = token
        self._sleep = sleep
        self._writes = 0
        headers = {
            "Accept": "application/vnd.github+json",
            "User-Agent": f"pullwright/{__version__}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self._http = httpx2.Client(headers=headers, timeout=httpx2.Timeout(30, connect=10))

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: str) -> Json:
        return self._request("GET", self.host.api_url + path, query=query)[0]

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        body, following = self._request("GET", self.host.api_url + path, query={"per_page": "100", **query})
        for _ in range(_MOST_PAGES):
            yield from body
            if not following:
                return
            body, following = self._request("GET", following)
        raise ForgeError(f"{path} has more than {_MOST_PAGES} pages.")

    def write(self, method: str, path: str, body: Json = None, *, look: Look | None = None) -> Json:
        """After a lost answer, `look` finds out whether the write arrived. Omit it only if a repeat is harmless."""
        self._pace()
        return self._request(method, self.host.api_url + path, body=body, look=look)[0]

    def graphql(self, query: str, **variables: object) -> Json:
        """A query's answer may have gaps where the token lacks a permission. Mutations must be safe to repeat."""
        if query.startswith("mutation"):
            self._pace()
        answer, _ = self._request("POST", self.host.graphql_url, body={"query": query, "variables": variables})
        if not any((answer.get("data") or {}).values()):
            errors = answer.get("errors") or [{}]
            kind = Forbidden if errors[0].get("type") in ("FORBIDDEN", "NOT_FOUND") else ForgeError
            raise kind(f"GitHub refused a GraphQL request: {one_line(str(errors[0].get('message')))}")
        return answer["data"]

    def _pace(self) -> None:
        self._writes += 1
        if self._writes > _UNPACED_WRITES:
            self._sleep(1)

    def _request(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json = None,
        look: Look | None = None,
    ) -> tuple[Json, str | None]:
        """The answer, and the address of its next page."""
        what = f"{method} {url.removeprefix(self.host.api_url).partition('?')[0]}"
        renewed = False
        for backoff_s in (*_BACKOFF_S, None):
            try:
                response = self._send(method, url, query, body)
                answer = response.json() if response.is_success and response.content else None
            except (httpx2.HTTPError, ValueError) as error:
                trouble, wait_s, maybe_arrived = one_line(str(error)) or type(error).__name__, backoff_s, True
            else:
                trouble = f"HTTP {response.status_code}: {_message(response)}"
                maybe_arrived = response.status_code >= 500
                if (limited_s := _rate_limit_s(response, answer)) is not None:
                    if limited_s > _LONGEST_WAIT_S:
                        remedy = "Try again then." if self.token() else "Set GITHUB_TOKEN for a higher limit."
                        raise ForgeError(f"GitHub's rate limit is spent for {limited_s / 60:.0f} minutes.", remedy)
                    wait_s = None if backoff_s is None else int(limited_s)
                elif response.is_success:
                    return answer, response.links.get("next", {}).get("url")
                elif response.status_code == 401 and not renewed:
                    renewed, wait_s = True, 0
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

    def _send(self, method: str, url: str, query: Mapping[str, str] | None, body: Json) -> httpx2.Response:
        api = httpx2.URL(self.host.api_url)
        target = httpx2.URL(url, params=query) if query else httpx2.URL(url)
        for _ in range(4):
            if (target.scheme, target.host, target.port) != (api.scheme, api.host, api.port):
                raise ForgeError(f"GitHub pointed to another host, {target.host}, which gets no token from us.")
            token = self.token()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            response = self._http.request(method, target, json=body, headers=headers)
            if response.status_code not in (301, 302, 307, 308) or "location" not in response.headers:
                break
            target = target.join(response.headers["location"])
        return response


def _rate_limit_s(response: httpx2.Response, answer: Json) -> float | None:
    """How long to wait, if this answer is a rate limit. A 403 may also be a missing permission."""
    headers = response.headers
    errors = answer.get("errors") if isinstance(answer, dict) else None
    in_graphql = any(isinstance(each, dict) and each.get("type") == "RATE_LIMITED" for each in errors or ())
    if response.status_code not in (403, 429) and not in_graphql:
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1, int(headers["x-ratelimit-reset"]) - time.time() + 1)
    return 60 if response.status_code != 403 or "rate limit" in response.text.lower() else None


def _message(response: httpx2.Response) -> str:
    try:
        body = response.json()
        details = (each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors") or ())
        return one_line(" ".join(map(str, (body["message"], *details))), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _refusal(response: httpx2.Response, what: str, trouble: str) -> ForgeError:
    if response.status_code == 401:
        return ForgeError("GitHub refused the token: it is wrong or has expired.", "Set a new GITHUB_TOKEN.")
    if response.status_code in (403, 404, 410):
        needs = one_line(response.headers.get("x-accepted-github-permissions", ""))
        remedy = f"The token needs: {needs}." if needs else "Check the name. A private repository needs GITHUB_TOKEN."
        return Forbidden(f"GitHub refused {what} ({trouble}).", remedy)
    return (Rejected if response.status_code == 422 else ForgeError)(f"GitHub refused {what} ({trouble}).")

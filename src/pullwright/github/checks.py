"""Our verdict on one commit: a check run, or a commit status where the token is a person's."""

import secrets

from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import CHECK_NAME, CheckResult
from pullwright.github.client import Json
from pullwright.github.pulls import PullApi

WORKFLOW_BOT = "github-actions[bot]"
_LONGEST_DESCRIPTION = 140


class GitHubCheck:
    """Our check on one commit, which is started as pending and finished with a result.

    `refused` is set if the token may not write it, which stops nothing else. A job that may be run again gives a `key`,
    by which it finds the check run that it began.
    """

    def __init__(self, api: PullApi, commit: str, key: str | None = None, author: str | None = None) -> None:
        self._author = author
        self._has_copies = False
        self._api = api
        self._commit = commit
        self._key = key or secrets.token_hex(8)
        self._may_exist = key is not None
        self._run: Json = None
        self.refused: Forbidden | None = None

    @property
    def author(self) -> str:
        """The login under which we post. An App's token cannot ask for it, but its check run names the App."""
        app = self._run and self._run.get("app")
        return self._author or self._api.user or (f"{app['slug']}[bot]" if app else WORKFLOW_BOT)

    def start(self) -> None:
        """Show the check as in progress."""
        try:
            if self._api.user:
                self._set_status("pending", "Reviewing")
            else:
                self._run = (self._find() if self._may_exist else None) or self._create({"status": "in_progress"})
        except Forbidden as refusal:
            self.refused = refusal

    def finish(self, result: CheckResult, url: str | None = None) -> None:
        """Publish the check's result. This works after a `start` that was interrupted, too."""
        if self.refused:
            return
        if self._api.user:
            state = "error" if result.is_unfinished else result.conclusion
            # A status's description may not hold four-byte characters, such as most emoji.
            title = "".join(character for character in result.title if ord(character) <= 0xFFFF)
            self._set_status(state, title[: _LONGEST_DESCRIPTION - len(result.tag)] + result.tag, url)
            return
        # A run that was created again after a lost answer may be there twice, and neither may stay pending.
        runs = self._find_all() if self._has_copies or not self._run else [self._run]
        if not runs:
            self._run = self._create(_completed(result))
        for run in runs:
            self._run = run
            if not (self._may_exist and run["conclusion"]):
                self._complete(run, result)

    def _complete(self, run: Json, result: CheckResult) -> None:
        client, path = self._api.client, f"{self._api.repository}/check-runs/{run['id']}"
        # A repeated update would add its annotations again.
        client.write("PATCH", path, _completed(result), look=lambda: client.get(path)["conclusion"])

    def _create(self, fields: Json) -> Json:
        body = {"name": CHECK_NAME, "head_sha": self._commit, "external_id": self._key, **fields}
        path = f"{self._api.repository}/check-runs"
        return self._api.client.write("POST", path, body, look=self._find, tidy=self._note_copies)

    def _note_copies(self) -> None:
        self._has_copies = True

    def _find(self) -> Json:
        return next(iter(self._find_all()), None)

    def _find_all(self) -> list[Json]:
        """Return the commit's check runs that carry our key."""
        path = f"{self._api.repository}/commits/{self._commit}/check-runs"
        runs = self._api.client.get(path, check_name=CHECK_NAME, filter="all", per_page="100")["check_runs"]
        return [run for run in runs if run["external_id"] == self._key]

    def _set_status(self, state: str, description: str, url: str | None = None) -> None:
        body = {"state": state, "context": CHECK_NAME, "description": description, "target_url": url}
        self._api.client.write("POST", f"{self._api.repository}/statuses/{self._commit}", body)


def _completed(result: CheckResult) -> Json:
    """Return the JSON that completes a check run with this result."""
    annotations = [
        {
            "path": annotation.path,
            "start_line": annotation.line,
            "end_line": annotation.end_line,
            "annotation_level": annotation.level,
            "title": annotation.title,
            "message": annotation.message,
        }
        for annotation in result.annotations
    ]
    output = {"title": result.title, "summary": result.summary, "text": result.text, "annotations": annotations}
    return {"status": "completed", "conclusion": result.conclusion, "output": output}

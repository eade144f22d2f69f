"""The GitHub stand-in, extended for PR-Agent."""

from support.github import GitHub
from support.github.routing import R, route


class Site(GitHub):
    """The GitHub stand-in, with the further routes and fields that PR-Agent needs."""

    def answer(self, method, target, headers, data):
        plain = {"User-Agent": headers["User-Agent"], "X-GitHub-Api-Version": "2022-11-28"}
        plain["Authorization"] = headers["Authorization"].replace("token ", "Bearer ")
        answer = super().answer(method, target, plain, data)
        return *answer[:2], answer[2] | {"Content-Type": "application/json"}

    @property
    def home(self):
        return f"{self.api_url}/repos/{self.name}"

    def pull_json(self, pull):
        links = {"url": f"{self.home}/pulls/{pull.number}", "issue_url": f"{self.home}/issues/{pull.number}"}
        return super().pull_json(pull) | links | {"changed_files": 3, "commits": 1}

    def _rest(self, method, path, caller, headers):
        status, body, more = super()._rest(method, path, caller, headers)
        return status, body and body.replace(b'"url": ""', f'"url": "{self._own_url(path, body)}"'.encode()), more

    def _own_url(self, path, _):
        return f"{self.home}/issues/comments/1" if path.endswith("/comments") else self.url + path

    def _commit(self, revision):
        sha = self.bare.git("rev-parse", revision)
        return {"sha": sha, "html_url": f"{self.url}/{self.name}/commit/{sha}", "commit": {"message": "Change"}}

    @route("GET", f"{R}/languages")
    def _languages(self, caller):
        caller.undescribed = {"Python": 1000}
        return {}

    @route("GET", f"{R}/branches/{{branch}}")
    def _branch(self, _, name):
        return {"name": name, "commit": self._commit(name)}

    @route("GET", f"{R}/commits/{{ref}}")
    def _one_commit(self, _, ref):
        return self._commit(ref)

    @route("GET", f"{R}/pulls/{{pull_number}}/commits")
    def _commits(self, _, number):
        return [self._commit(self._pull(number).head)]

    @route("GET", f"{R}/pulls/{{pull_number}}/files")
    def _files(self, _, number):
        ends, files = (self.main, self._pull(number).head), []
        for added, removed, path in map(str.split, self.bare.git("diff", "--numstat", *ends).splitlines()):
            patch = "@@" + self.bare.git("diff", *ends, "--", path).partition("@@")[2]
            sizes = {"additions": int(added), "deletions": int(removed)}
            files.append({"filename": path, "status": "modified", "patch": patch, **sizes})
        return files

    @route("GET", f"{R}/issues/{{issue_number}}/labels")
    def _labels(self, _, number):
        return []

    @route("PUT", f"{R}/issues/{{issue_number}}/labels")
    def _set_labels(self, _, number):
        return []

    @route("DELETE", f"{R}/issues/comments/{{comment_id}}", 204)
    def _delete_comment(self, _, id):
        pass

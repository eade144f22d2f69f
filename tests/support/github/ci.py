"""Check runs, statuses, workflow runs and their logs."""

import zlib

from support.github.routing import R, Refusal, public, route, user


class Ci:
    def start_run(self, commit, name="CI", workflow=None):
        id = self.site.new_id()
        run = {"id": id, "name": name, "head_sha": commit, "event": "pull_request", "run_attempt": 0}
        run["workflow_id"] = zlib.crc32((workflow or name).encode())
        self.runs.append(run | {"html_url": f"{self.site.url}/{self.name}/actions/runs/{id}", "_attempts": {}})
        return self.rerun(self.runs[-1])

    def rerun(self, run):
        run |= {"run_attempt": run["run_attempt"] + 1, "status": "queued", "conclusion": None}
        run["updated_at"] = self.site.stamp()
        self.emit("workflow_run", "requested", workflow_run=public(run))
        return run

    def finish_run(self, run, conclusion="success", logs=None):
        """`logs` maps each failed job's name to its log."""
        run |= {"status": "completed", "conclusion": conclusion, "updated_at": self.site.stamp()}
        jobs = [{"id": self.site.new_id(), "name": "lint", "conclusion": "success"}]
        for name, log in (logs or {}).items():
            jobs.append({"id": self.site.new_id(), "name": name, "conclusion": "failure"})
            self.site.logs[jobs[-1]["id"]] = log
        run["_attempts"][run["run_attempt"]] = public(run), jobs
        self.emit("workflow_run", "completed", workflow_run=public(run))
        return run

    def add_check(self, commit, app, name, conclusion, summary=None):
        """Another app's check run. It is unfinished with no `conclusion`."""
        id, now = self.site.new_id(), self.site.stamp()
        suite = next(
            (
                check["check_suite"]
                for check in self.checks
                if (check["head_sha"], check["app"]["slug"]) == (commit, app)
            ),
            {"id": id},
        )
        check = {"id": id, "name": name, "head_sha": commit, "app": {"slug": app}, "check_suite": suite}
        check |= {
            "started_at": now,
            "html_url": f"{self.site.url}/{self.name}/runs/{id}",
            "output": {"summary": summary},
        }
        self.checks.append(check)
        return self.finish_check(check, conclusion)

    def finish_check(self, check, conclusion):
        check |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        check["completed_at"] = conclusion and self.site.stamp()
        self.emit("check_run", "completed" if conclusion else "created", check_run=public(check))
        return check

    def add_status(self, commit, context, state, description=None, by="writer", target_url=None):
        status = {"id": self.site.new_id(), "context": context, "state": state, "description": description}
        status |= {"target_url": target_url, "creator": user(by), "created_at": self.site.stamp(), "_commit": commit}
        self.statuses.append(status)
        self.emit("status", None, id=status["id"], sha=commit, state=state)
        return status

    @route("GET", f"{R}/actions/runs")
    def _runs(self, caller):
        return {
            "workflow_runs": [public(run) for run in reversed(self.runs) if run["head_sha"] == caller.query["head_sha"]]
        }

    @route("GET", f"{R}/actions/runs/{{run_id}}/attempts/{{attempt_number}}")
    def _attempt(self, _, id, attempt):
        return self._run(id)["_attempts"][int(attempt)][0]

    @route("GET", f"{R}/actions/runs/{{run_id}}/attempts/{{attempt_number}}/jobs")
    def _jobs(self, _, id, attempt):
        return {"jobs": self._run(id)["_attempts"][int(attempt)][1]}

    @route("GET", f"{R}/actions/runs/{{run_id}}")
    def _get_run(self, _, id):
        return public(self._run(id))

    @route("POST", f"{R}/actions/runs/{{run_id}}/rerun-failed-jobs", 201)
    def _rerun(self, _, id):
        self.rerun(self._run(id))
        return {}

    def _run(self, id):
        if run := next((run for run in self.runs if run["id"] == int(id)), None):
            return run
        raise Refusal(404, "Not Found")

    @route("GET", f"{R}/actions/jobs/{{job_id}}/logs")
    def _log(self, _, id):
        raise Refusal(302, "Found", {"Location": f"{self.site.storage_url}/logs/{id}"})

    @route("GET", f"{R}/commits/{{ref}}/statuses")
    def _statuses(self, _, commit):
        return [public(status) for status in reversed(self.statuses) if status["_commit"] == commit]

    @route("POST", f"{R}/check-runs", 201)
    def _create_check(self, caller):
        if not caller.is_app:
            raise Refusal(403, "You must authenticate via a GitHub App.")
        app = {"slug": caller.login.removesuffix("[bot]")}
        self.checks.append({"id": self.site.new_id(), "app": app, "conclusion": None, "output": {}, "_annotations": []})
        return self._update_check(caller, self.checks[-1]["id"])

    @route("PATCH", f"{R}/check-runs/{{check_run_id}}")
    def _update_check(self, caller, id):
        check, output = self._check(id), dict(caller.body.get("output", {}))
        if any(len(output.get(key, "").encode()) > 65_535 for key in ("summary", "text")):
            raise Refusal(422, "Only 65535 characters are allowed")
        check["_annotations"] += output.pop("annotations", [])
        check.update(caller.body | {"output": output})
        return public(check)

    def _check(self, id):
        return next(check for check in self.checks if check["id"] == int(id))

    @route("GET", f"{R}/check-runs/{{check_run_id}}")
    def _get_check(self, _, id):
        return public(self._check(id))

    @route("GET", f"{R}/commits/{{ref}}/check-runs")
    def _list_checks(self, caller, commit):
        assert caller.query == {"per_page": "1"} or caller.query["filter"] == "all"
        if self.hides_checks:
            raise Refusal(403, "Resource not accessible by personal access token")
        return {"check_runs": [public(check) for check in self.checks if check["head_sha"] == commit]}

    @route("POST", f"{R}/statuses/{{sha}}", 201)
    def _set_status(self, caller, commit):
        if len(caller.body["description"]) > 140:
            raise Refusal(422, "description is too long")
        return public(self.add_status(commit, by=caller.login, **caller.body))

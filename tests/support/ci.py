"""CI for the stand-in, which really runs each pushed commit's tests."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor


class RealCi:
    def __init__(self, github, python="python"):
        self.github, self._python, self._pool = github, python, ThreadPoolExecutor(1)
        github.on_commit = self.test

    def test(self, commit):
        with self.github.site.lock:
            self._pool.submit(self._run, self.github.start_run(commit))

    def close(self):
        self._pool.shutdown()

    def _run(self, run):
        with tempfile.TemporaryDirectory() as folder:
            self.github.bare.git("archive", "-o", f"{folder}/commit.tar", run["head_sha"])
            subprocess.run(["tar", "xf", "commit.tar"], cwd=folder, check=True)
            done = subprocess.run(
                [self._python, "-m", "pytest", "-q", "--tb=short"], cwd=folder, capture_output=True, text=True
            )
        log = {"test": f"{done.stdout}##[error]Process completed with exit code {done.returncode}.\n"}
        with self.github.site.lock:
            self.github.finish_run(run, *(("failure", log) if done.returncode else ("success",)))

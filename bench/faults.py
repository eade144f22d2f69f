"""A soak test of the server's jobs, with a fixed random seed, during which everything around them fails in turn."""

import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg

from support.fixes import adds
from support.github import GitHub
from support.github.apps import APP_BOT
from support.github.issues import reactions
from support.model_server import ModelServer, call, claim, reply, report
from support.repos import CART, CART_WITHOUT_GUARD, Repo
from support.scenes import until
from support.servers import Deployment, full_disk, postgres

SEED, JOBS, REPOSITORIES, STOPS, SECONDS, START_UP_S = 1, 300, 10, 3, 150, 30
# One repository has an account of its own, whose budget runs out on both days.
DAILY_USD, THRIFTY = {"main": 40, "thrifty": 0.07}, "octo/r1"
HOLD_LOCK = (
    "import sqlite3, sys, time; (c := sqlite3.connect(sys.argv[1], 60)).execute('BEGIN IMMEDIATE'); time.sleep(8)"
)
WORDS = {"question": "why?", "help": "help", "review": "review full", "fix": "fix it"}
MIX = {"question": 40, "help": 25, "review": 20, "fix": 15}
SHIFTED_CLOCK = "import time\nreal = time.time\ntime.time = lambda: real() + {}\n"


class Soak:
    """One run of the soak test. With `postgres`, three workers run beside the server."""

    def __init__(self, folder, github, model, postgres):
        self.folder, self.github, self.model, self.postgres = folder, github, model, postgres
        self.database_url = database_url = postgres and postgres()
        self.random, self.released = random.Random(SEED), threading.Event()
        self.requests, self.waits, self.stopped, self.thinking = [], {}, [], set()
        self.site = Deployment(github, folder / "disk/server", database_url, shows_log=False)
        self.site.env["ANTHROPIC_BASE_URL"] = model.url
        accounts = {
            name: {"daily_budget_usd": usd, "auto_issues": False, "poll_seconds": 5} for name, usd in DAILY_USD.items()
        }
        accounts["thrifty"]["repositories"] = [THRIFTY]
        self.site.configure({"accounts": accounts})
        model.reviews(report(claim()))
        model.script("reply", self._reply)
        model.script("summary", call("summary", text="Questions were answered."))
        model.script("recheck", call("recheck", fixed=[]))

    def stock(self):
        """Give each repository three pull requests and three issues, and the first one a pull request for each Stop."""
        source = self.github.source
        base = source.commit({"cart.py": CART, ".pullwright.yml": "tests: {enabled: false}"})
        source.commit({"cart.py": CART_WITHOUT_GUARD})
        self.repositories = [self.github, *(self.github.add_repository(f"octo/r{n}") for n in range(1, REPOSITORIES))]
        for repository in self.repositories:
            repository.source = source
            repository.push_main(base)
            for n in range(3):
                repository.open_pull(branch=f"topic-{n}")
                repository.open_issue(age_s=3600)
        self.to_stop = [self.github.open_pull(branch=f"stopped-{n}") for n in range(STOPS)]

    @contextmanager
    def deployed(self, shift_s):
        """Run the processes on a small file system of their own, with a clock that is `shift_s` ahead."""
        (self.folder / "sitecustomize.py").write_text(SHIFTED_CLOCK.format(shift_s))
        self.site.env["PYTHONPATH"] = str(self.folder)
        disk, config = self.folder / "disk", (self.site.home / "config.yml").read_text()
        hold = ["unshare", "-Urm", "sh", "-ec", 'mount -t tmpfs -o size=256m disk "$0"; echo; exec cat', disk]
        with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            self.disk = Path(f"/proc/{holder.pid}/root{disk}")
            (self.disk / "server").mkdir()
            (self.disk / "server/config.yml").write_text(config)
            self.wrapper = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
            try:
                self.workers = [self._add_worker(n) for n in range(3 if self.database_url else 0)]
                self.site.start(polled=REPOSITORIES, wrapper=self.wrapper)
                yield
            finally:
                self.released.set()
                for process in self.site.processes:
                    process.kill_with_children()
                self.site.http.close()

    def run(self, *, breaks_one):
        """Send the jobs at an even pace while the faults happen, and wait for all of them to end."""
        self.began = time.monotonic()
        self._disturb_github()
        self.repositories[-1].git_fault = lambda _: 503 if breaks_one and self._elapsed() < SECONDS * 0.6 else None
        helpers = [threading.Thread(target=work) for work in (self._send, self._break_things, self._press_stop)]
        for helper in helpers:
            helper.start()
        while any(helper.is_alive() for helper in helpers) or len(self.waits) < len(self.requests):
            if self._elapsed() > SECONDS + 300:
                break
            for n, (_, _, _, comment, asked_at) in enumerate(list(self.requests)):
                if n not in self.waits and reactions(comment) & {"rocket", "confused"}:
                    self.waits[n] = time.monotonic() - asked_at
            time.sleep(0.1)

    def faults_found(self):
        """Count what went wrong, by kind."""
        faults = Counter()
        for repository, _, kind, comment, _ in self.requests:
            if not reactions(comment) & ({"rocket", "confused"} if repository.name == THRIFTY else {"rocket"}):
                faults[f"unfinished {kind}"] += 1
        for repository in self.repositories:
            faults["pending"] += sum(check["status"] != "completed" for check in repository.checks)
            faults["doubled"] += sum(n - 1 for n in Counter(c["external_id"] for c in repository.checks).values())
            for thread in (thread for thread in repository.pulls.values() if thread not in self.to_stop):
                requests = [
                    (kind, reactions(comment)) for _, asked, kind, comment, _ in self.requests if asked is thread
                ]
                due = sum(kind != "review" and "rocket" in marks for kind, marks in requests)
                # A request that the budget has refused gets a reply only if it is the day's first.
                refused = sum("confused" in marks for _, marks in requests)
                posted = len(repository.said(thread, APP_BOT))
                faults["lost"] += max(0, due - posted)
                faults["doubled"] += max(0, posted - due - refused) + max(0, len(thread.threads) - 1)
        faults["pushed after a Stop"] = sum(pull.head != head for pull, head in self.stopped)
        faults["Stops not pressed"] = STOPS - len(self.stopped)
        days = self.query("SELECT account, sum(usd) FROM charges GROUP BY account, day")
        faults["over a cap"] = sum(usd > DAILY_USD[account] for account, usd in days)
        faults["billed more than was charged"] = self.model.bill() > sum(usd for _, usd in days) + 1e-9
        faults["no cap reached"] = not self.site.logged("is spent")
        faults["no midnight"] = len(days) != 2 * len(DAILY_USD)
        for line in self.site.logged("Traceback"):
            faults[f"logged {line.get('traceback', '').strip()[-200:]}"] += 1
        return +faults

    def healthy_median_s(self):
        """Return the median wait for a request to end, in the repositories that are never broken."""
        return statistics.median(
            wait for n, wait in self.waits.items() if self.requests[n][0] is not self.repositories[-1]
        )

    def sizes(self):
        """Return the bytes of the database, and of all other files."""
        files = (Path(root, name) for root, _, names in os.walk(self.disk) for name in names)
        others = sum(file.lstat().st_size for file in files if not file.name.startswith("pullwright.db"))
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return self.query("SELECT pg_database_size(current_database())" if self.database_url else pages)[0][0], others

    def query(self, sql):
        """Run SQL on the server's database, or on a copy of it if it is SQLite, and return the rows."""
        if self.database_url:
            with psycopg.connect(self.database_url) as connection:
                return connection.execute(sql).fetchall()
        for name in ("pullwright.db", "pullwright.db-wal"):
            shutil.copy(self.disk / "server" / name, self.folder / name)
        with closing(sqlite3.connect(self.folder / "pullwright.db")) as connection:
            return connection.execute(sql).fetchall()

    def _reply(self, heard):
        """Answer as the model. A request that says "slowly" is held until its Stop has been pressed."""
        number, _, words = heard.text.rpartition("@helper ")[2].partition("\n")[0].rpartition("#")[::-1]
        if words.startswith("slowly"):
            self.thinking.add(int(number))
            with suppress(AssertionError):
                until(lambda: self.released.is_set() or len(self.stopped) > int(number), 120)
        return adds(f"note-{number}.txt")(heard) if "fix it" in words else reply()

    def _send(self):
        """Post a random mix of requests at an even pace."""
        for n in range(JOBS - STOPS):
            self._sleep_until(SECONDS * n / JOBS)
            repository, (kind,) = self.random.choice(self.repositories), self.random.choices([*MIX], [*MIX.values()])
            thread = repository.pulls[2 * self.random.randrange(3) + (kind != "review" and self.random.randrange(2))]
            with self.github.lock:
                comment = repository.say(thread, "writer", f"@helper {WORDS[kind]}" + f" #{n}" * (kind == "fix"))
            self.requests.append((repository, thread, kind, comment, time.monotonic()))

    def _press_stop(self):
        """Ask for slow fixes, and stop each one while the model is at work."""
        for n, pull in enumerate(self.to_stop):
            self._sleep_until(SECONDS * n / STOPS)
            self.github.say(pull, "writer", f"@helper slowly fix it #{n}")
            until(lambda n=n: n in self.thinking, 200)
            head, stop = pull.head, self.github.say(pull, "writer", "@helper stop")
            until(lambda stop=stop: self.site.logged(f"comment:{stop['id']}"), 200)
            self.stopped.append((pull, head))

    def _break_things(self):
        """Kill a process, take the database away, fill the disk and kill the server, in turn."""
        self._sleep_until(SECONDS * 0.1)
        self._kill_one()
        self._sleep_until(SECONDS * 0.3)
        self._take_database_away()
        self._sleep_until(SECONDS * 0.55)
        with full_disk(self.disk):
            time.sleep(15)
        self._sleep_until(SECONDS * 0.8)
        self.site.server.kill_with_children()
        self.site.start(polled=0, wrapper=self.wrapper)

    def _take_database_away(self):
        """Stop Postgres, or lock SQLite, for 8 s."""
        if self.postgres:
            self.postgres.stop()
            time.sleep(8)
            self.postgres.start()
        else:
            subprocess.run(
                [*self.wrapper, sys.executable, "-c", HOLD_LOCK, self.site.home / "pullwright.db"], check=True
            )

    def _kill_one(self):
        (self.workers[0] if self.workers else self.site.server).kill_with_children()
        self._add_worker(0) if self.workers else self.site.start(polled=0, wrapper=self.wrapper)

    def _add_worker(self, n):
        return self.site.add_worker(f"worker-{n}", wrapper=self.wrapper)

    def _disturb_github(self):
        """Delay 2% of requests and drop 1% of answers. 2% of new comments get a 502, and land 3 s later."""
        dice = random.Random(SEED)
        self.github.faults = {n: "lost answer" for n in range(len(self.github.requests), 10**5) if dice.random() < 0.01}
        self.github.before_request = lambda *_: dice.random() < 0.02 and time.sleep(0.5)

        def holds_back(method, path):
            if is_late := method == "POST" and path.endswith("/comments") and dice.random() < 0.02:
                threading.Timer(3, self.github.land).start()
            return is_late

        self.github.holds_back = holds_back

    def _elapsed(self):
        return time.monotonic() - self.began

    def _sleep_until(self, second):
        time.sleep(max(0, second - self._elapsed()))


def one_run(folder, postgres, *, breaks_one):
    """Return what went wrong, the healthy repositories' median wait, and the growth in bytes for each job."""
    (folder / "disk").mkdir(parents=True)
    start_at = time.time() + START_UP_S
    shift_s = -(start_at + SECONDS / 2) % 86400
    with (
        GitHub(folder / "github", Repo(folder / "source"), lambda: time.time() + shift_s) as github,
        ModelServer() as model,
    ):
        github.validates, github.limit = False, 10**6
        soak = Soak(folder, github, model, postgres)
        soak.stock()
        with soak.deployed(shift_s):
            before = soak.sizes()
            time.sleep(max(0, start_at - time.time()))
            soak.run(breaks_one=breaks_one)
            growth = [(after - first) / JOBS for first, after in zip(before, soak.sizes(), strict=True)]
            return soak.faults_found(), soak.healthy_median_s(), growth


def soak_on(name, folder, postgres):
    """Run the soak test on one kind of database, with one repository broken and then with none."""
    faults, wait_s, (database, disk) = one_run(folder / f"{name}-broken", postgres, breaks_one=True)
    yield f"{name}, {JOBS} jobs with one repository broken: {dict(faults) or 'nothing wrong'}", not faults
    yield f"{name}: a job adds {database / 1000:.1f} kB to the database and {disk / 1000:.1f} kB of other files", True
    faults, usual_s, _ = one_run(folder / f"{name}-whole", postgres, breaks_one=False)
    yield f"{name}, with none broken: {dict(faults) or 'nothing wrong'}", not faults
    yield (
        f"{name}: the healthy repositories' median wait is {wait_s:.1f} s, against {usual_s:.1f} s",
        wait_s <= 2 * usual_s,
    )


def faults_on_sqlite(folder):
    yield from soak_on("SQLite", folder, None)


def faults_on_postgres(folder):
    with postgres() as server:
        # Our processes run in a user namespace, from which they must reach the folder of Postgres's socket.
        Path(server.folder).chmod(0o711)
        yield from soak_on("Postgres", folder, server)

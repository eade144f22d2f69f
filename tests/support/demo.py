"""A simulation to look at: the real server, beside the GitHub stand-in and a scripted model."""

import os
import signal
import sys
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

from support.ci import RealCi
from support.fixes import DELIVER, GUARD
from support.github import GitHub
from support.github.apps import APP_BOT
from support.model_server import ModelServer, Say, agent, call, claim, reply, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST, Repo
from support.scenes import until
from support.servers import Deployment

LOOK = Say(calls=[("read_file", {"path": "cart.py"}), ("search", {"pattern": "average"})], thinks=2000)
CAUSE = "`average` divides by the number of prices at `cart.py:6`, and this change removed the guard for an empty cart."
PROVEN_CLAIM = claim(proof_path="tests/test_proof.py", proof_code=EMPTY_CART_TEST)
SKIP = {
    "path": "tests/test_empty.py",
    "old": "def test_empty",
    "new": "import pytest\n\n\n@pytest.mark.skip\ndef test_empty",
}


def _in_vain(heard):
    note = call("write_file", path=f"notes/{heard.text.count('These checks have failed')}.txt", content="Tried.\n")
    return agent(note, call("deliver_fix", title="Try again", body="A guess."), reply("This may help."))(heard)


# By each pull request's title.
AGENTS = {
    "Simplify the average": agent(LOOK, call("edit_file", **GUARD), DELIVER, reply(f"{CAUSE} I have put it back.")),
    "Tidy the cart": agent(
        call("edit_file", **SKIP), call("deliver_fix", title="Skip it", body="."), reply("I skipped the test.")
    ),
    "Speed up checkout": _in_vain,
}


def script(model):
    def answer(heard):
        if "These checks have failed" not in heard.text.rpartition("## The request")[2]:
            return agent(
                LOOK, reply("This is a **simulation**: a scripted model gives this one answer to any question.")
            )(heard)
        return next(script for title, script in AGENTS.items() if title in heard.text)(heard)

    model.script("reply", answer)
    model.reviews(report(claim()))


def stock_shop(github, repo, config="", *, has_empty_cart_test=True):
    tests = {"tests/test_cart.py": CART_TESTS} | (
        {"tests/test_empty.py": EMPTY_CART_TEST} if has_empty_cart_test else {}
    )
    github.push_main(repo.commit({"cart.py": CART, ".pullwright.yml": config, **tests}))


def drop_the_guard(github, repo, title, **facts):
    repo.git("switch", "-q", "--detach", github.main)
    repo.commit({"cart.py": CART_WITHOUT_GUARD}, title)
    return github.open_pull(title=title, branch=title.lower().replace(" ", "-"), **facts)


def push_the_guard(github, repo, pull):
    repo.git("switch", "-q", "--detach", pull.head)
    repo.commit({"cart.py": CART.replace("if not prices", "if len(prices) == 0")}, "Guard the empty cart")
    github.push(pull)


def red_pull(github, repo, title, **facts):
    """Auto-fix is switched on, and then its CI fails."""
    pull = drop_the_guard(github, repo, title, **facts)
    github.label(pull, "pullwright:autofix")
    github.on_commit(pull.head)
    return pull


def play_outcomes(github, repo, site):
    """One finding is fixed by a push, one is dismissed, and one is merged while it is open."""
    titles = ("Shorten the average", "Trim the cart's code", "Drop a branch")
    mended, dismissed, merged = pulls = [drop_the_guard(github, repo, title, age_s=0) for title in titles]
    until(lambda: all(pull.comments for pull in pulls), 600)
    push_the_guard(github, repo, mended)
    github.resolve(dismissed, dismissed.comments[0], "writer")
    github.say(merged, "owner", "@helper override: the release cannot wait")
    github.close(merged, merged=True)
    until(lambda: site.api("GET", "/findings?outcome=fixed").json()["total"] >= 2, 600)
    print("Three more pull requests: a finding fixed, one dismissed, one merged while open.", flush=True)


def statuses(github, pull):
    return [said["body"].rpartition("**Pullwright**: ")[2] for said in github.said(pull, APP_BOT)]


def main():
    print(
        "This is a simulation. GitHub is a stand-in, and the model is scripted. Nothing leaves this machine.",
        flush=True,
    )
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ANTHROPIC_", "OPENAI_", "GH_", "PULLWRIGHT_"))
    }
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        folder, repo = Path(name), Repo(Path(name, "shop"))
        os.environ.clear()
        os.environ.update(
            kept,
            ANTHROPIC_BASE_URL=model.url,
            XDG_CONFIG_HOME=name,
            PATH=f"{Path(sys.executable).parent}:{kept['PATH']}",
        )
        with (
            GitHub(folder / "github", repo) as github,
            closing(Deployment(github, folder / "home", shows_log=False)) as site,
        ):
            RealCi(github, sys.executable)
            script(model)
            stock_shop(github, repo)
            site.configure(daily_budget_usd=2)
            print(site.start().first_link(), flush=True)
            github.open_issue("How is an empty cart averaged?", title="Averages of empty carts", author="visitor")
            for (title, _), last in zip(
                AGENTS.items(), ("fix pushed", "waiting for approval", "auto-fix stopped"), strict=True
            ):
                pull = red_pull(github, repo, title, age_s=0 if last == "fix pushed" else 60)
                until(lambda pull=pull, last=last: last in statuses(github, pull), 600)
                print(f"{title}: {last}", flush=True)
            play_outcomes(github, repo, site)
            print(
                "The scenes are played. See Overview, Findings and Audit too. Ctrl-C ends the simulation.", flush=True
            )
            threading.Event().wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main()

"""Benchmarks of the channel's real processes, with the official MCP client and the GitHub stand-in on loopback."""

import random
import statistics
import time
from collections import Counter
from contextlib import closing, contextmanager

import psutil

from pullwright.channel.home import ChannelHome
from support.channels import McpClient, kill_daemon
from support.github import ADMIN_TOKEN, FAULTS, WRITER_TOKEN, GitHub
from support.scenes import UNTRACED, Scenes, assert_heard, commit, until


@contextmanager
def channel(folder, token, **settings):
    """Start the GitHub stand-in and a client of the channel, and stop the channel's daemon afterwards."""
    env = {f"PULLWRIGHT_CHANNEL_{name}": str(value) for name, value in {"STATE_DIR": folder, **settings}.items()}
    with GitHub(folder) as github, closing(McpClient(github.environ(token) | env)) as client:
        github.validates = False
        try:
            yield github, client
        finally:
            client.close()
            kill_daemon(folder)


def megabytes(pid):
    """Return the resident memory of a process."""
    return psutil.Process(pid).memory_info().rss / 1e6


def latency(folder):
    """Measure the time from a webhook to the client's notification, and the client's memory."""
    with channel(folder / "latency", ADMIN_TOKEN) as (github, client):
        scenes = Scenes(github, github.open_pull(commit("first")))
        assert "live" in client.subscribe("octo/shop#1")
        names, times = ("comment", "review_comment", "approve", "label", "run", "status", "push", "comment"), []
        for n in range(200):
            if n % 40 == 0 and n:
                scenes = Scenes(github, github.open_pull(commit(n)))
                client.subscribe(f"octo/shop#{scenes.pull.number}")
            time.sleep(0.1)
            began = time.perf_counter()
            scenes.play(names[n % len(names)])
            until(lambda n=n: len(client.news) > n)
            times.append((client.news[n]["heard_at"] - began) * 1000)
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        yield f"webhook to notification, 200 events: median {median:.0f} ms, 95th percentile {high:.0f} ms", high < 300
        size = megabytes(client.server["pid"])
        yield f"a client process: {size:.0f} MB", size < 80


def idle(folder, seconds=240):
    """Measure the requests and the processor time that polling 100 quiet pull requests takes."""
    with channel(folder / "idle", WRITER_TOKEN) as (github, client):
        for name in (f"octo/shop{n}" for n in range(10)):
            repository = github.add_repository(name)
            for n in range(10):
                scenes = Scenes(repository, repository.open_pull(commit((name, n))))
                for scene in ("comment", "review_comment", "run", "status"):
                    scenes.play(scene)
                scenes.pull.updated_at = scenes.pull.created_at
                client.subscribe(f"{name}#{n + 1}")
        time.sleep(45)
        daemon = psutil.Process(ChannelHome(folder / "idle").daemon_pid())

        def counters():
            return github.spent + github.graphql_calls, len(github.requests), sum(daemon.cpu_times()[:2])

        before = counters()
        time.sleep(seconds)
        spent, requests, cpu_s = (after - first for first, after in zip(before, counters(), strict=True))
        rate, share = requests * 60 / seconds, 100 * cpu_s / seconds
        yield (
            f"100 idle pull requests in 10 repositories, polled: {spent} calls spent, {rate:.0f} requests a minute",
            spent == 0 and 0 < rate < 300 and not client.news,
        )
        yield f"the daemon meanwhile: {share:.2f}% of a core, {megabytes(daemon.pid):.0f} MB", share < 1


def soak(folder, events=1000, kills=20):
    """Check that every event arrives once and in order, while the daemon is killed again and again.

    One repository is relayed and one polled. Webhooks are dropped, repeated and held back, and requests fail.
    """
    dice, held = random.Random(1), []
    with channel(folder / "soak", ADMIN_TOKEN, POLL_SECONDS=0.5) as (github, client):
        github.limit = 10**6
        polled = github.add_repository("octo/mall")
        polled.permissions["owner"] = "write"

        def unreliable(*webhook):
            held.extend([webhook] * dice.choice((0, 1, 1, 1, 2)))
            while held and dice.random() < 0.8:
                github.deliver(*held.pop(dice.randrange(len(held))))

        github.on_webhook = unreliable
        plays = {
            f"{repository.name}#{n}": Scenes(repository, repository.open_pull(commit(n), branch=f"topic-{n}"))
            for repository in (github, polled)
            for n in (1, 2)
        }
        for ref, scenes in plays.items():
            client.subscribe(ref)
            scenes.play("review_comment")

        def due():
            return sum(len(play.heard) for play in plays.values())

        def catch_up():
            # The net under dropped webhooks is the sweep, which a dropped relay brings on at once.
            github.drop_relay()
            until(lambda: len(client.news) >= due(), 180)

        killed = 0
        while due() < events or killed < kills:
            name = dice.choice([*Scenes.TRACED * 3, "resolve", "conflict"])
            if dice.choice(list(plays.values())).play(name)[:1] and name in ("resolve", "conflict"):
                catch_up()
            if dice.random() < 0.1:
                github.faults[len(github.requests) + dice.randrange(10)] = dice.choice(FAULTS)
            time.sleep(dice.choice((0, 0, 0.02, 0.3)))
            if killed < kills and due() > (killed + 0.5) * events / kills:
                killed += bool(kill_daemon(folder / "soak"))
        catch_up()
        time.sleep(5)

        for ref, scenes in plays.items():
            assert_heard([(event["kind"], event["text"]) for event in client.news if event["pr"] == ref], scenes.heard)
        repeats = sum(count - 1 for count in Counter(event["id"] for event in client.news).values())
        untraced = sum(event["kind"] in UNTRACED for event in client.news)
        yield (
            f"{len(client.news):,} of {due():,} events, {untraced} of them traceless, in order, across {killed} "
            f"kills of the daemon; {repeats} repeated",
            repeats == 0,
        )

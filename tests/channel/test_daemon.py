"""Sessions, windows and the relay: the daemon in this process, on a clock that tests move ahead."""

import asyncio
import json
import os
import threading
from contextlib import closing

import pytest
from websockets.sync.server import serve

from pullwright.channel.daemon import Daemon
from pullwright.channel.home import ChannelHome
from pullwright.channel.settings import ChannelSettings, load_settings
from pullwright.domain.errors import ConfigError, Rejected
from pullwright.domain.text import timestamp
from pullwright.feed.relay import Relay
from pullwright.github.events.relay import RelayApi, _trusted
from pullwright.github.events.webhooks import EVENTS
from pullwright.github.hosts import GitHubHost
from support.channels import WireClient
from support.feeds import SteppedFeed
from support.github import ADMIN_TOKEN, WRITER_TOKEN, GitHub
from support.scenes import Clock, commit, until

HOUR = 3600


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path, clock=Clock(runs=True)) as server:
        yield server


@pytest.fixture
def pull(github):
    return github.open_pull(commit("first"))


class Running:
    def __init__(self, github, folder):
        self.github, self.home, self.clients = github, ChannelHome(folder), []
        self.home.prepare()
        self.start()

    def start(self):
        async def serve():
            self.daemon = Daemon(
                self.home, ChannelSettings(state_dir=self.home.folder, poll_seconds=0.1), self.github.clock
            )
            self.loop = asyncio.get_running_loop()
            started.set()
            await self.daemon.serve()

        started = threading.Event()
        self.thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self.thread.start()
        assert started.wait(60)

    def close(self):
        if self.thread.is_alive():
            self.loop.call_soon_threadsafe(self.daemon.leave, "asked to")
        self.thread.join(60)
        while self.clients:
            self.clients.pop().close()

    def restart(self, after_s=0):
        self.close()
        self.github.clock.advance(after_s)
        self.start()

    def connect(self, session=None, token=WRITER_TOKEN, **hello):
        self.clients.append(WireClient(self.home, self.github, token, session, **hello))
        return self.clients[-1]

    def leave(self, client):
        windows = len(self.daemon.hub.windows)
        client.close()
        until(lambda: len(self.daemon.hub.windows) < windows)

    def held(self, session):
        return self.daemon.hub.store.session(session).last

    def tick(self):
        """Until the daemon has looked at its clock and its feeds once more."""
        asyncio.run_coroutine_threadsafe(self.daemon._tick(), self.loop).result()


@pytest.fixture
def daemon(github, tmp_path):
    with closing(Running(github, tmp_path / "state")) as running:
        yield running


def headlines(texts):
    return [text.partition("\n")[0].removeprefix("octo/shop#1 ") for text in texts]


def bodies(texts):
    return [text.split("```")[1].strip() for text in texts if "```" in text]


def test_subscribing_answers_with_the_present_state(github, pull, daemon):
    pull.mergeable, pull.author = False, "visitor"
    github.say(pull, "writer", "Old")
    github.label(pull, "bug")
    github.finish_run(github.start_run(pull.head), "failure")
    github.start_run(pull.head, "Docs")
    first, second = daemon.connect(), daemon.connect(withhold_strangers=True)

    assert first.subscribe(repository="octo/old-name") == (
        "octo/shop#1 is now watched. It is open.\nTitle by visitor (not a writer):\n```\nSimplify\n```\n"
        f"Head {pull.head[:7]}, into `main`. It has a merge conflict.\nChecks: 1 failed (`CI`), 1 pending (`Docs`).\n"
        "So far: 0 reviews, 1 comment, 0 review comments. These are not sent.\nLabels: `bug`.\n"
        f"Events are polled every 0.1 seconds. Live events need admin access to the repository.\n{github.address(pull)}"
    )
    assert "Title by visitor (not a writer) is withheld." in second.subscribe(repository="OCTO/Shop")
    first.subscribe()
    daemon.tick()
    assert headlines(first.take()) == headlines(second.take()) == ["has a merge conflict with `main`."]
    assert len(daemon.daemon.hub.feeds.by_host[github.url].repositories["octo/shop"].schedule.watched) == 1


def test_a_resumed_session_gets_what_it_missed_and_two_windows_share(github, pull, daemon):
    first = daemon.connect("s")
    first.subscribe()
    daemon.leave(first)
    github.say(pull, "writer", "While away")
    until(lambda: daemon.held("s"))
    daemon.close()
    github.say(pull, "writer", "While down")
    daemon.start()

    one, two = daemon.connect("s"), daemon.connect("s", is_new=False)
    two.call("next", cursor="pushed", after=None, wait_s=0)
    texts = one.take(3)

    assert bodies(texts) == ["While away", "While down"]
    assert headlines(texts)[1:] == [
        "is still watched for this session.",
        "has a comment by writer (a writer). (recovered)",
    ]
    two._position = one._position
    github.say(pull, "writer", "For both")
    assert bodies(one.take(1)) == bodies(two.take(1)) == ["For both"]
    assert len(one.call("next", cursor="fetched", after=None, wait_s=0)["events"]) == 4
    assert daemon.connect("s").take() == []  # Nothing has changed, so nothing is said.

    two.call("unsubscribe", repository="Octo/shop", number=1)
    assert one.watched() == []


def test_with_no_session_id_the_watch_ends_with_the_client_but_outlives_the_daemon(github, pull, daemon):
    client = daemon.connect("anonymous", is_named=False)
    client.subscribe()
    daemon.connect("gone", is_named=False).subscribe()
    daemon.restart()
    client = daemon.connect("anonymous", is_named=False, is_new=False)
    github.clock.advance(61)
    daemon.tick()
    assert [subscription.session for subscription in daemon.daemon.hub.store.subscriptions()] == ["anonymous"]

    daemon.leave(client)
    daemon.tick()

    assert daemon.daemon.hub.store.sessions() == []
    assert daemon.daemon.hub.feeds.by_host[github.url].store.threads() == set()


def test_a_thousand_events_are_held_and_the_rest_counted(github, pull, daemon):
    client = daemon.connect("s")
    client.subscribe()
    with github.lock:
        for n in range(1007):
            github.say(pull, "writer", f"{n}")
    until(lambda: daemon.held("s") == 1007)

    gap, *texts = client.take()

    assert "Dropped: the oldest 7." in gap and bodies(texts) == [f"{n}" for n in range(7, 1007)]


@pytest.mark.parametrize(
    ("hours", "said"),
    [(71, "is still watched"), (73, "It lost the watch on octo/shop#1 and 1 unread event."), (145, None)],
)
def test_a_session_is_forgotten(github, pull, daemon, hours, said):
    client = daemon.connect("s")
    client.subscribe()
    daemon.leave(client)
    github.say(pull, "writer", "Unread")
    until(lambda: daemon.held("s"))
    daemon.restart(hours * HOUR)

    client = daemon.connect("s")

    assert [said in event for event in client.take()[-1:]] == ([True] if said else [])
    assert client.watched() == (["octo/shop#1"] if hours < 72 else [])


@pytest.mark.parametrize(("merged", "window_s"), [(True, HOUR), (False, 24 * HOUR)])
def test_the_window_after_a_merge_or_close_survives_restarts_and_outages(github, pull, daemon, merged, window_s):
    daemon.connect("s").subscribe()
    github.clock.advance(2)
    github.close(pull, merged=merged)
    ends_at = timestamp(int(github.clock()) + window_s)
    assert daemon.clients[0].take(2)[1].startswith(f"octo/shop#1 is watched until {ends_at[:-4]}")
    daemon.restart(window_s - 100)
    client = daemon.connect("s", is_new=False)
    github.say(pull, "writer", "Late")
    assert bodies(client.take(1)) == ["Late"]

    github.outage = "500"
    github.say(pull, "writer", "Just in time")
    github.clock.advance(200)
    until(lambda: "Failing since" in client.call("status")["text"])
    assert client.watched() == ["octo/shop#1"]
    github.outage = None
    github.clock.advance(60)

    late, last = client.take(2)
    assert "Just in time" in late and last.startswith("octo/shop#1 is no longer watched") and client.watched() == []


def test_reopening_ends_the_window(github, pull, daemon):
    client = daemon.connect("s")
    client.subscribe()
    github.close(pull)
    client.take(2)
    github.reopen(pull)
    client.take(1)
    github.clock.advance(25 * HOUR)
    github.say(pull, "writer", "Still here")

    assert bodies(client.take(1)) == ["Still here"] and client.watched() == ["octo/shop#1"]


def test_the_pause_is_said_once(github, pull, daemon):
    github.open_pull(commit("second"))
    client = daemon.connect("s")
    for number in (1, 2):
        client.subscribe(number)
    github.spent = 4600
    assert "is not polled until" in client.take(1)[0]
    github.say(pull, "writer", "Meanwhile")
    daemon.tick()
    assert client.take() == []

    github.clock.advance(HOUR)

    assert bodies(client.take(1)) == ["Meanwhile"]


def test_the_beat_file_is_touched_only_while_its_client_is_connected(github, pull, daemon, tmp_path):
    client, beat = daemon.connect("s", beat_dir=str(tmp_path / "beats")), tmp_path / "beats/octo_shop_1"
    client.subscribe()
    until(beat.exists)
    os.utime(beat, (0, 0))
    for seconds, is_touched in ((200, False), (41, True)):
        github.clock.advance(seconds)
        daemon.tick()
        assert bool(beat.stat().st_mtime) == is_touched

    daemon.leave(client)
    beat.unlink()
    github.clock.advance(241)
    daemon.tick()
    assert not beat.exists()


def test_it_leaves_after_five_idle_minutes(github, pull, daemon):
    client = daemon.connect("s")
    client.subscribe()
    daemon.leave(client)
    github.clock.advance(HOUR)
    github.say(pull, "writer", "Still watched")
    until(lambda: daemon.held("s"))
    client = daemon.connect("s")
    client.call("unsubscribe", repository="octo/shop", number=1)
    daemon.leave(client)
    assert daemon.thread.is_alive()

    github.clock.advance(301)

    until(lambda: not daemon.thread.is_alive())


@pytest.fixture
def live(github, pull, daemon):
    client = daemon.connect("s", ADMIN_TOKEN)
    assert "Events come live." in client.subscribe()
    return client


def test_deliveries_are_verified_on_their_bytes_and_a_repeat_adds_nothing(github, pull, live):
    webhooks = []
    github.on_webhook = lambda *webhook: webhooks.append(webhook)
    github.say(pull, "writer", "Ship it 🚀")
    assert "🚀".encode() in webhooks[0][1]

    github.deliver(*webhooks[0], secret="guessed")
    github.hooks[0]["_socket"].send("not JSON")
    for _ in range(2):
        github.deliver(*webhooks[0], delivery="same")
    until(lambda: len(github.forwarder.answers) == 4)
    github.on_webhook = github.deliver
    assert bodies(live.take(1)) == ["Ship it 🚀"]
    github.say(pull, "writer", "Next")

    assert github.forwarder.answers[:4] == [401, 400, 200, 200] and bodies(live.take(1)) == ["Next"]


@pytest.mark.parametrize("gap", ["drop", "sleep"])
def test_a_gap_is_recovered_and_the_relay_comes_back(github, pull, live, gap):
    github.say(pull, "writer", "Before")
    live.take(1)
    hook, github.on_webhook = github.hooks[0]["id"], lambda *_: None
    github.say(pull, "writer", "Unheard")
    github.drop_relay() if gap == "drop" else github.clock.advance(40)

    assert headlines(live.take(1)) == ["has a comment by writer (a writer). (recovered)"]
    until(lambda: github.is_relayed and [hook["id"] for hook in github.hooks] != [hook])
    assert len(github.hooks) == 1


def test_one_relay_for_as_long_as_a_repository_is_watched(github, live):
    github.open_pull(commit("second"))
    live.subscribe(2)
    live.call("unsubscribe", repository="octo/shop", number=1)
    assert (
        github.is_relayed
        and sum(request[:2] == ("POST", "/api/v3/repos/octo/shop/hooks") for request in github.requests) == 1
    )

    live.call("unsubscribe", repository="octo/shop", number=2)

    until(lambda: not github.hooks)


def test_a_short_lived_clients_weaker_token_takes_nothing_over(github, pull, daemon, live):
    short_lived = daemon.connect(token=WRITER_TOKEN)
    short_lived.subscribe()
    del github.tokens[WRITER_TOKEN]
    github.say(pull, "writer", "Heard")
    assert bodies(live.take(1)) == ["Heard"]

    live.call("unsubscribe", repository="octo/shop", number=1)
    daemon.leave(short_lived)

    until(lambda: not github.hooks)


def test_a_hook_is_deleted_after_an_outage(github, live):
    github.outage, since = "500", len(github.requests)
    live.call("unsubscribe", repository="octo/shop", number=1)
    until(lambda: sum(method == "DELETE" for method, *_ in github.requests[since:]) >= 2)
    github.outage = None

    until(lambda: not github.hooks)


def test_a_lost_relay_is_said_once_and_polling_takes_over(github, pull, daemon, live):
    with github.lock:
        github.drop_relay()
        theirs = github.hooks[0] = github.hooks[0] | {"id": 7}
    assert headlines(live.take(1)) == [
        "is not live. Events are polled every 0.1 seconds. Another program is forwarding this repository's webhooks."
    ]
    daemon.restart()
    client = daemon.connect("s", ADMIN_TOKEN, is_new=False)
    until(lambda: "Another program" in client.call("status")["text"])
    github.say(pull, "writer", "Polled")

    assert len(client.take(1)) == 1 and github.hooks == [theirs]


@pytest.fixture
def relay(github, tmp_path):
    with closing(SteppedFeed(github, tmp_path, ADMIN_TOKEN)) as feed:
        relay = Relay(
            "octo/shop", lambda: RelayApi(feed.client, "octo/shop"), feed.store, feed.schedule, feed.clock, lambda: None
        )
        relay.store = feed.store
        yield relay


def test_a_refused_relay_is_tried_ever_more_rarely(github, relay):
    theirs = github.add_hook(EVENTS)
    assert [relay.attempt() for _ in range(6)] == [300, 600, 1200, 2400, 3600, 3600]
    assert github.hooks == [theirs]

    github.permissions["owner"] = "write"
    assert relay.attempt() == 3600 and "admin" in relay.source.reason


def test_a_hook_that_this_token_cannot_delete_stays_on_record(github, relay):
    relay.store.keep_hook("octo/shop", github.add_hook(EVENTS)["id"], 0)
    github.permissions["owner"] = "write"
    assert relay.attempt() == 3600
    github.permissions["owner"] = "admin"

    relay.clean_up()

    assert not github.hooks


def test_a_relay_that_keeps_closing_counts_as_refused(github, relay):
    github.forwarder.closes_at_once = True

    assert ([relay.attempt() for _ in range(5)], github.hooks) == ([0, 0, 0, 0, 300], [])


@pytest.mark.parametrize(
    ("events", "active", "age_s", "is_ours"),
    [(EVENTS, False, 0, True), (EVENTS, True, 0, False), (["push"], False, 0, False), (EVENTS, False, 900, False)],
)
def test_a_hook_whose_id_a_crash_lost_is_deleted_only_if_it_is_ours(github, relay, events, active, age_s, is_ours):
    github.add_hook(events, active)
    relay.store.keep_hook("octo/shop", None, github.clock() + age_s)

    relay.clean_up()

    assert (not github.hooks, relay.store.hooks()) == (is_ours, {})


@pytest.mark.parametrize(
    "address",
    ["wss://example.invalid/x", "wss://notgithub.com/x", "ws://hooks.github.com/x", "wss://github.com@example.invalid"],
)
def test_the_token_goes_only_to_a_relay_of_githubs(address):
    host = GitHubHost("https://github.com", "https://api.github.com")

    assert _trusted("wss://webhook-forwarder.github.com/forward", host)
    with pytest.raises(Rejected):
        _trusted(address, host)


def test_a_relay_that_redirects_passes_no_token_on(github, relay):
    heard = []

    def redirect(socket, _):
        response = socket.respond(302, "")
        response.headers["Location"] = f"ws://127.0.0.1:{second.socket.getsockname()[1]}/"
        return response

    def refuse(socket, request):
        heard.append(json.dumps(dict(request.headers)))
        return socket.respond(401, "")

    with (
        serve(print, "127.0.0.1", 0, process_request=redirect) as first,
        serve(print, "127.0.0.1", 0, process_request=refuse) as second,
    ):
        for server in (first, second):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        github.forwarder.url = f"ws://127.0.0.1:{first.socket.getsockname()[1]}"
        assert relay.attempt() == 300

    assert len(heard) == 1 and ADMIN_TOKEN not in heard[0] and not github.hooks


@pytest.mark.parametrize("prefix", ["PULLWRIGHT_CHANNEL_", "GH_PR_EVENTS_"])
def test_settings_are_read_under_either_prefix_and_bad_values_are_refused(prefix, home):
    given = {"STATE_DIR": "~/s", "SESSION_TTL_HOURS": "1", "REOPEN_HOURS": "0.5", "MERGED_GRACE_MINUTES": " 0\r"}
    given |= {"POLL_RESERVE": "9", "POLL_SECONDS": "2", "BEAT_DIR": "/b", "WITHHOLD_STRANGERS": "True"}

    settings = load_settings(
        {"GH_PR_EVENTS_POLL_SECONDS": "3"} | {prefix + name: value for name, value in given.items()}
    )

    assert settings == ChannelSettings(
        state_dir=home / "s",
        session_ttl_hours=1,
        reopen_hours=0.5,
        merged_grace_minutes=0,
        poll_reserve=9,
        poll_seconds=2,
        beat_dir=home.joinpath("/b"),
        withhold_strangers=True,
    )
    for wrong in ("soon", "-1", "nan", "inf", "0"):
        with pytest.raises(ConfigError, match=f"{prefix}POLL_SECONDS cannot be"):
            load_settings({f"{prefix}POLL_SECONDS": wrong})

"""A stop ends a thread's jobs, and the requests that were on their way."""

from contextlib import closing

import pytest

from pullwright.domain.activity import ActivityItem
from pullwright.domain.pulls import PullRef
from pullwright.server.jobs.intake.stopping import came_before_a_stop, stop_thread
from pullwright.store.conversations import Conversation
from pullwright.store.database import Database
from support.fixes import adds
from support.model_server import report
from support.scenes import until
from support.web import Gate, answered, once_idle, thread_path

pytestmark = pytest.mark.usefixtures("without_auto_issues")


def test_nothing_is_pushed_after_a_writers_stop(github, open_pull, model, site):
    pull = open_pull()
    github.remark(pull, "writer", "Add a file")
    site.configure(approve_fixes=False)
    site.start()
    path, head = thread_path(site, pull), pull.head

    def stop(gate, by_comment=False):
        if by_comment:
            assert answered(github.say(pull, "writer", "/pullwright stop"))
        else:
            site.api("POST", f"{path}/stop")
        gate.opened.set()
        # The dispatcher has had its chance to start a round by the time that a later comment is answered.
        assert answered(github.say(pull, "writer", "@helper help"))
        assert not once_idle(site, path)["autofix"] and pull.head == head

    model.script("reply", gate := Gate(adds("late.txt")))
    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    stop(gate)

    model.script("reply", gate := Gate(adds("late.txt")))
    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    assert gate.reached.wait(60)
    github.remark(pull, "writer", "A second round")
    stop(gate, by_comment=True)

    model.reviews(gate := Gate(report()))
    site.api("PUT", f"{path}/autofix", enabled=True)
    github.say(pull, "writer", "@helper review")
    assert gate.reached.wait(60)
    github.remark(pull, "writer", "Due after the review")
    github.say(pull, "visitor", "@helper stop")
    until(lambda: site.logged("a stranger may stop only their own jobs"))
    assert site.api("GET", path).json()["autofix"]
    stop(gate)

    site.api("PUT", f"{path}/autofix", enabled=True, now=True)
    until(lambda: pull.head != head)


@pytest.mark.parametrize(
    ("kind", "made_at", "may_push", "is_dropped"),
    [
        ("comment", 9, False, True),
        ("comment", 10, True, True),
        ("comment", 10, False, False),
        ("comment", 11, True, False),
        ("web", 10.4, False, True),
        ("web", 10.6, True, False),
    ],
)
def test_a_request_on_its_way_is_dropped_only_if_it_came_before_the_stop(tmp_path, kind, made_at, may_push, is_dropped):
    with closing(Database(tmp_path / "test.db")) as database:
        Conversation(database, "thread").open("host", PullRef("octo/shop", 1), "")
        stop_thread(database, "thread", "admin", 10.5)

        assert (
            came_before_a_stop(database, "thread", ActivityItem(key="key", kind=kind, time=made_at), may_push=may_push)
            == is_dropped
        )

"""Using a running server as people do, in a browser and through the API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pullwright.server.accounts.users import sign_in_link
from pullwright.store.database import Database
from support.github.issues import reactions
from support.scenes import until
from support.tools import installed

SCRIPT = "<script>window.ran=1</script><img/src=x/onerror=window.ran=1>"
# Lists the parts of a page that stick out at the right, other than inside something that scrolls or clips.
_STICKING_OUT = """[...document.querySelectorAll("header *, main *")].filter(
  (part) => !part.closest("pre, .more, .tool summary, svg *") && part.getBoundingClientRect().right > innerWidth + 1
).map((part) => part.outerHTML.slice(0, 100))"""


class Gate:
    """A scripted reply that waits until it is let through."""

    def __init__(self, then):
        self.reached, self.opened, self._then = threading.Event(), threading.Event(), then

    def __call__(self, heard):
        self.reached.set()
        self.opened.wait(100)
        return self._then(heard) if callable(self._then) else self._then


def answered(comment):
    return until(lambda: reactions(comment) & {"rocket", "confused"}, 120) == {"rocket"}


def thread_path(site, thread, repository="octo/shop"):
    return "/threads/" + site.api("POST", "/threads", ref=f"{repository}#{thread.number}").json()["id"]


def once_idle(site, path):
    return until(lambda: (thread := site.api("GET", path).json())["state"] != "working" and thread)


def database_of(site):
    return closing(Database(site.home / "pullwright.db"))


def sign_in(page, site, name="admin"):
    """Open a fresh sign-in link of that user."""
    with database_of(site) as database:
        page.goto(sign_in_link(database, name, {}))


def agree_to_questions(page):
    """Accept every confirmation, and return the list to which their words are added."""
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message) or dialog.accept())
    return asked


def assert_sound(page):
    """Nothing serious for axe, in light and in dark; nothing too wide for a phone; and no planted script has run."""
    page.evaluate(installed("axe/node_modules/axe-core/axe.min.js").read_text())
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        assert [
            (violation["id"], violation["nodes"][0]["html"])
            for violation in found
            if violation["impact"] in ("serious", "critical")
        ] == []
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("[document.documentElement.scrollWidth, window.ran ?? 0]") == [360, 0]
    assert not (too_wide := page.evaluate(_STICKING_OUT)), too_wide
    page.set_viewport_size(size)


def at_once(request, times=4):
    with ThreadPoolExecutor(times) as pool:
        return [future.result() for future in [pool.submit(request) for _ in range(times)]]

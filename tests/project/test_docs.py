"""The docs agree with the program, and with each other."""

import re

from support.references import generated
from support.tools import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_generated_references_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "Run script/docs."


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}

    links = [
        (page, *link.partition("#")[::2])
        for page in PAGES
        for link in re.findall(r"\]\((?!http)(\S+?)\)", page.read_text())
    ]
    targets = [(page.name, page.parent / (path or page.name), anchor) for page, path, anchor in links]

    assert len(links) > 50
    assert [
        target for target in targets if not target[1].exists() or (target[2] and target[2] not in anchors(target[1]))
    ] == []


def test_every_variable_that_is_read_is_named():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    inside_the_sandbox = {
        "PULLWRIGHT_REPORT",
        "PULLWRIGHT_REQUEST",
        "PULLWRIGHT_ROOT",
        "PULLWRIGHT_TOOLS",
        "PULLWRIGHT_BUILD",
    }
    docs = "".join(page.read_text() for page in PAGES)
    names = set(re.findall(r'"(PULLWRIGHT_[A-Z_]+)"', source)) - inside_the_sandbox

    assert len(names) > 5 and [name for name in names if name not in docs] == []


def test_the_sysctl_for_ubuntu_is_named_wherever_the_sandbox_is_set_up():
    for name in ("compose.yml", "docs/server.md", "docs/security.md", "src/pullwright/sandbox/bubblewrap.py"):
        assert "sysctl kernel.apparmor_restrict_unprivileged_userns=0" in (ROOT / name).read_text()

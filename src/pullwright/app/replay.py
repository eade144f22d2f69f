"""Running a finding's proof again, on the working tree."""

import re
from pathlib import Path

from pullwright.app import history
from pullwright.app.connecting import connect
from pullwright.app.jobs import Job
from pullwright.app.repo_config import load_config
from pullwright.domain.errors import UsageError
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.git.checkout import Checkout
from pullwright.github.hosts import find_host
from pullwright.review.posting.markers import read_marker
from pullwright.review.verify.replay import Replayed, replay_proof
from pullwright.sandbox.backend import CannotRun


def replay_local(job: Job, folder: Path, finding_id: str) -> tuple[str, Replayed]:
    """The finding's title, and what its proof does now."""
    checkout = Checkout.find(folder)
    finding = _posted(job, finding_id) if names_a_pull(finding_id) else history.find(finding_id, checkout.root)
    if finding.proof is None:
        raise UsageError(
            f"Finding {finding.id} has no proof to run: its evidence is `{finding.evidence}`.",
            "Run `pullwright review` to see whether it is still there.",
        )
    with checkout.objects(job.scratch / "git") as objects:
        change = checkout.uncommitted(objects)
        config = load_config(change.trusted, job.settings)
        try:
            testbed = job.open_testbed(change, config, checkout)
            job.progress("Running the proof")
            return finding.title, replay_proof(finding.proof, testbed)
        except CannotRun as error:
            return finding.title, Replayed("not_run", f"{error.cause}. {error.remedy}")


def _posted(job: Job, url: str) -> history.Remembered:
    """The finding that a comment's address names, or the address that we print in the comment."""
    fragment = url.partition("#")[2]
    with connect(parse_pull(url, find_host(job.environ).server_url), job.environ) as api:
        comment = re.fullmatch(r"(?:discussion_)?r(\d+)", fragment)
        posts = [] if comment else [(each.author, each.body) for each in api.reviews()]
        posts += [(each.author, each.body) for each in api.comments() if not comment or str(each.id) == comment[1]]
        # Whoever replays is seldom the identity that posted. Only a repository's admin can let an App in.
        trusted = {name.lower() for name in job.settings.trusted_authors}
        for author, body in reversed(posts):
            for noted in marker.findings if (marker := read_marker(body)) else ():
                is_named = comment or fragment == f"pullwright-{noted.id}"
                if is_named and (author.endswith("[bot]") or author.lower() in trusted or author == api.user):
                    return history.Remembered(noted.id, noted.title, noted.evidence, noted.finding().proof, "")
    raise UsageError(
        "That address names no finding of Pullwright's.",
        "Use the address of its comment. If a person's token posted it, list them in `trusted_authors`.",
    )

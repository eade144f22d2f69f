"""Running a finding's proof again on the working tree, and keeping it there as a test."""

import re

from pullwright.app import saved_reviews
from pullwright.app.connecting import connect
from pullwright.app.jobs import Job
from pullwright.app.local.reviews import edited_test_warning, with_config
from pullwright.domain.errors import UsageError
from pullwright.domain.findings import Finding, Proof
from pullwright.domain.paths import stays_inside
from pullwright.domain.pulls import names_a_pull, parse_pull
from pullwright.domain.text import encode, one_line
from pullwright.git.checkout import Checkout
from pullwright.github.hosts import find_host
from pullwright.review.posting.markers import read_marker
from pullwright.review.verify.replay import Replayed, replay_proof
from pullwright.sandbox.backend import CannotRun


def find_finding(job: Job, checkout: Checkout, name: str) -> Finding:
    """Return the finding that `name` stands for: an id from a recent review, or the URL of a posted comment."""
    return _posted_finding(job, name) if names_a_pull(name) else saved_reviews.find(name, checkout.root)


def replay_finding(job: Job, checkout: Checkout, finding: Finding) -> Replayed:
    """Run a finding's proof on the working tree. No model is called."""
    proof = _proof_of(finding)
    with checkout.objects(job.scratch / "git") as objects:
        change, config = with_config(job, checkout, checkout.uncommitted(objects))
        try:
            testbed = job.open_testbed(change, config, checkout)
            job.progress("Running the proof")
            replayed = replay_proof(proof, testbed)
        except CannotRun as error:
            return Replayed("not_run", f"{error.cause}. {error.remedy}")
    if replayed.result == "passes":
        return Replayed("passes", edited_test_warning(finding, [file.path for file in change.files]))
    return replayed


def save_proof(checkout: Checkout, finding: Finding) -> str:
    """Write a finding's proof into the project as a test, and return what to tell the user. No file is overwritten."""
    proof = _proof_of(finding)
    if proof.code is None:
        return f"Nothing was saved, since the proof is one of the project's own tests: {proof.tests[0]}."
    name, root = proof.tests[0].file, checkout.root.resolve()
    path, data = root / name, encode(proof.code)
    # A proof from a pull request may name any path, and a folder on the way may be a link.
    if not stays_inside(name) or path.resolve() != path:
        raise UsageError(f"The proof's path, {one_line(name)}, leads through a link or out of the project.")
    try:
        if path.is_file() and path.read_bytes() == data:
            return f"The proof is saved already, as {name}."
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise UsageError(f"The proof was not saved, because {name} exists.", "Rename that file first.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {name}: {error.strerror}.", "Check the folder's permissions.") from None
    return f"Saved the proof as {name}. A model wrote it, so read it before you run or commit it."


def _proof_of(finding: Finding) -> Proof:
    """Return a finding's proof. Raises UsageError if it has none."""
    if finding.proof is None:
        raise UsageError(
            f"Finding {finding.id} has no proof to run: its evidence is `{finding.evidence}`.",
            "Review the change again to see whether it is still there.",
        )
    return finding.proof


def _posted_finding(job: Job, url: str) -> Finding:
    """Fetch the posted finding that a URL names. That is a comment's own URL, or the one that we print in it."""
    fragment = url.partition("#")[2]
    with connect(parse_pull(url, find_host(job.environ).server_url), job.environ) as api:
        comment_id = re.fullmatch(r"(?:discussion_)?r(\d+)", fragment)
        posts = [] if comment_id else [(review.author, review.body) for review in api.reviews()]
        posts += [
            (comment.author, comment.body)
            for comment in api.comments()
            if not comment_id or str(comment.id) == comment_id[1]
        ]
        # Whoever replays is seldom the identity that posted. Only a repository's admin can let an App in.
        trusted = {name.lower() for name in job.settings.trusted_authors}
        for author, body in reversed(posts):
            marker = read_marker(body)
            for stored in marker.findings if marker else ():
                is_named = comment_id or fragment == f"pullwright-{stored.id}"
                if is_named and (author.endswith("[bot]") or author.lower() in trusted or author == api.user):
                    return stored.finding()
    raise UsageError(
        "That address names no finding of Pullwright's.",
        "Use the address of its comment. If a person's token posted it, list them in `trusted_authors`.",
    )

"""Reviewing a change in the user's checkout."""

import asyncio
from pathlib import Path

from pullwright.app import history
from pullwright.app.files import read_at_most
from pullwright.app.jobs import Job
from pullwright.app.models import choose_models
from pullwright.app.repo_config import load_config
from pullwright.domain.errors import UsageError
from pullwright.domain.limits import MAX_DIFF_BYTES
from pullwright.git.checkout import Checkout
from pullwright.review.incremental import Earlier
from pullwright.review.result import Review


def review_local(job: Job, folder: Path, *, target: str | None, patch: Path | None) -> Review:
    if target and patch:
        raise UsageError("A target and --patch cannot be combined.", "A patch is always applied to HEAD.")
    checkout = Checkout.find(folder)
    patch_text = read_at_most(patch, MAX_DIFF_BYTES) if patch else None
    job.progress("Reading the change")
    with checkout.objects(job.scratch / "git") as objects:
        change = checkout.change(objects, target) if patch_text is None else checkout.patched(objects, patch_text)
        config = load_config(change.trusted, job.settings)
        roles = choose_models(config, job.settings, job.environ)
        review = asyncio.run(job.review(change, config, roles, checkout, Earlier()))
    return history.keep(review, checkout.root)

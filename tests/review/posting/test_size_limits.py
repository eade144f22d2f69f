"""Bodies and their hidden markers stay within GitHub's limit on size."""

import os
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pullwright.domain.errors import LimitError
from pullwright.domain.markup.markdown import fenced
from pullwright.review.posting.bodies import fitted
from pullwright.review.posting.markers import Marker, StoredFinding, read_marker
from support.bodies import fences


def test_marker_that_cannot_shrink_is_refused():
    with pytest.raises(LimitError):
        Marker(kind="check", fixed=[Random(0).randbytes(40_000).hex()]).line()


def test_marker_that_packs_well_is_not_written_too_large_to_read():
    assert read_marker(Marker(kind="check", commit="a", unread=["a" * 2_000_000]).line()) == Marker(kind="check")
    with pytest.raises(LimitError):
        Marker(kind="turn", proposal="a" * 2_000_000).line()


@given(st.lists(st.tuples(st.sampled_from(["é", "`", "x\n"]), st.integers(0, 40_000)), max_size=6))
def test_any_body_fits_with_its_marker_and_fences_whole(pieces):
    marker, blocks = Marker(kind="review", key="k"), [fenced(text * size) for text, size in pieces]

    body = fitted([marker.line(), *blocks, "END"])

    assert (len(body.encode()) <= 65_535, read_marker(body)) == (True, marker)
    assert ("Shortened" in body) == (len(fences(body)) < len(blocks) or "END" not in body)
    assert MarkdownIt().parse(body)[-1].type == "paragraph_close"


def test_marker_gives_up_proofs_before_findings():
    fields = {"path": "a", "line": 1, "severity": "low", "evidence": "quoted", "found_by": "x", "title": "t"}
    findings = [StoredFinding(id=str(n), proof_code=os.urandom(5000).hex(), **fields) for n in range(40)]

    line = Marker(kind="review", findings=findings).line()

    assert len(line) <= 30_000
    assert [finding.id for finding in read_marker(line).findings] == [finding.id for finding in findings]
    assert read_marker(f"> {line}") is read_marker(line[:40] + " -->") is None

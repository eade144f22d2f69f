"""Ranking memories against a text, by words (BM25) and by embedding, weighed by salience."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from py_rust_stemmers import SnowballStemmer

from pullwright.domain.memories import Memory
from pullwright.memory.embedding_process import DIMENSIONS

_STEMMER = SnowballStemmer("english")
_WORD = re.compile(r"[^\W_]+[+#]*")
_EMPTY_WORDS = frozenset(
    re.split(
        " ",
        "a about an and any are as at be by can did do does for from has have how i if in is it its me my of on or our "
        "s should so t that the their them there they this to was we what when where which who why will with you your",
    )
)
_K1, _B, _WORDS_WEIGHT = 1.2, 0.75, 0.3


def terms(text: str) -> list[str]:
    return list(_STEMMER.stem_words([word for word in _WORD.findall(text.casefold()) if word not in _EMPTY_WORDS]))


class Index:
    def __init__(self, rows: Sequence[tuple[Memory, bytes | None]]) -> None:
        self.memories = [memory for memory, _ in rows]
        self.working = [memory for memory in self.memories if memory.tier == "working"]
        self.unembedded = {memory.id: (at, memory.text) for at, (memory, vector) in enumerate(rows) if not vector}
        vectors = bytearray().join(vector or bytes(4 * DIMENSIONS) for _, vector in rows)
        self._vectors = np.frombuffer(vectors, "<f4").reshape(-1, DIMENSIONS)
        self._weights = np.array([0.5 + memory.salience / 2 for memory in self.memories])
        self._postings = _postings([Counter(terms(memory.text)) for memory in self.memories])

    def learn(self, embeddings: Mapping[str, bytes]) -> None:
        for id, vector in embeddings.items():
            self._vectors[self.unembedded.pop(id)[0]] = np.frombuffer(vector, "<f4")

    def best(self, text: str, vector: bytes | None, *, limit: int, least_likeness: float) -> list[Memory]:
        """Of those that share a word with the text, or are at least that like it."""
        words = np.zeros(len(self.memories))
        for term in self._postings.keys() & terms(text):
            places, scores = self._postings[term]
            words[places] += scores
        likeness = np.einsum("ij,j->i", self._vectors, np.frombuffer(vector, "<f4")) if vector else words * 0
        # A single word that only one memory has earns half of what words can.
        half = math.log(1 + len(self.memories))
        scores = (np.maximum(likeness, 0) + _WORDS_WEIGHT * words / (words + half)) * self._weights
        matches = np.flatnonzero((words > 0) | (likeness >= least_likeness))
        return [self.memories[at] for at in matches[np.argsort(-scores[matches], kind="stable")[:limit]]]


def _postings(documents: Sequence[Counter[str]]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each term, the documents that have it, and its score in each."""
    usual = sum(each.total() for each in documents) / max(1, len(documents))
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for at, document in enumerate(documents):
        damping = _K1 * (1 - _B + _B * document.total() / (usual or 1))
        for term, times in document.items():
            found[term][at] = times * (_K1 + 1) / (times + damping)
    return {
        term: (
            np.array(list(scores)),
            np.array(list(scores.values())) * math.log(1 + (len(documents) - len(scores) + 0.5) / (len(scores) + 0.5)),
        )
        for term, scores in found.items()
    }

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
_STOP_WORDS = frozenset(
    re.split(
        " ",
        "a about an and any are as at be by can did do does for from has have how i if in is it its me my of on or our "
        "s should so t that the their them there they this to was we what when where which who why will with you your",
    )
)
# BM25's usual parameters: how soon repeats of a term stop counting, and how much a text's length counts.
_K1, _B = 1.2, 0.75
# The most that shared words can add to a memory's similarity.
_WORDS_WEIGHT = 0.3


def terms(text: str) -> list[str]:
    """Return the stems of a text's words, without stop words."""
    return list(_STEMMER.stem_words([word for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS]))


class Index:
    """A search index over one agent's memories, built from each memory and its embedding, if it has one yet.

    `unembedded` maps the id of each memory that has none to its position and text.
    """

    def __init__(self, rows: Sequence[tuple[Memory, bytes | None]]) -> None:
        self.memories = [memory for memory, _ in rows]
        self.working = [memory for memory in self.memories if memory.tier == "working"]
        self.unembedded = {
            memory.id: (position, memory.text) for position, (memory, vector) in enumerate(rows) if not vector
        }
        vectors = bytearray().join(vector or bytes(4 * DIMENSIONS) for _, vector in rows)
        self._vectors = np.frombuffer(vectors, "<f4").reshape(-1, DIMENSIONS)
        self._weights = np.array([0.5 + memory.salience / 2 for memory in self.memories])
        self._postings = _postings([Counter(terms(memory.text)) for memory in self.memories])

    def learn(self, embeddings: Mapping[str, bytes]) -> None:
        """Add the embeddings of memories that had none, by id."""
        for id, vector in embeddings.items():
            self._vectors[self.unembedded.pop(id)[0]] = np.frombuffer(vector, "<f4")

    def best(self, text: str, vector: bytes | None, *, limit: int, least_likeness: float) -> list[Memory]:
        """Return the memories that best match a text and its embedding, the best first.

        A memory matches if it shares a word with the text, or if its similarity is at least `least_likeness`.
        """
        word_scores = np.zeros(len(self.memories))
        for term in self._postings.keys() & terms(text):
            places, scores = self._postings[term]
            word_scores[places] += scores
        similarity = np.einsum("ij,j->i", self._vectors, np.frombuffer(vector, "<f4")) if vector else word_scores * 0
        # A single word that only one memory has earns half of what words can.
        half = math.log(1 + len(self.memories))
        scores = (np.maximum(similarity, 0) + _WORDS_WEIGHT * word_scores / (word_scores + half)) * self._weights
        matches = np.flatnonzero((word_scores > 0) | (similarity >= least_likeness))
        return [self.memories[position] for position in matches[np.argsort(-scores[matches], kind="stable")[:limit]]]


def _postings(documents: Sequence[Counter[str]]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return, for each term, the positions of the documents that have it, and its BM25 score in each."""
    mean_length = sum(document.total() for document in documents) / max(1, len(documents))
    scores_by_term: dict[str, dict[int, float]] = defaultdict(dict)
    for position, document in enumerate(documents):
        damping = _K1 * (1 - _B + _B * document.total() / (mean_length or 1))
        for term, times in document.items():
            scores_by_term[term][position] = times * (_K1 + 1) / (times + damping)
    postings = {}
    for term, scores in scores_by_term.items():
        inverse_frequency = math.log(1 + (len(documents) - len(scores) + 0.5) / (len(scores) + 0.5))
        postings[term] = (np.array(list(scores)), np.array(list(scores.values())) * inverse_frequency)
    return postings

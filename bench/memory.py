"""A benchmark of recalling memories, with the real embedding model, on SQLite."""

import random
import statistics
import time
from contextlib import closing

from pullwright.memory.embedder import Embedder
from pullwright.memory.recall import Recall
from pullwright.store.agents import AgentStore
from pullwright.store.database import Database
from support.memories import PAIRS, agent_with, hit_rate, labelled_agent, memory
from support.tools import installed


def recall(folder):
    """Measure how often the right memory is recalled, and how fast among 10,000."""
    with closing(Database(folder / "recall.db")) as database, closing(Embedder({}, installed("embeddings"))) as model:
        both, agent = Recall(database, model), labelled_agent(database)
        words = hit_rate(Recall(database, Embedder({"PULLWRIGHT_EMBEDDINGS": "off"}, folder)), agent)
        rate = hit_rate(both, agent)
        yield f"{len(PAIRS)} questions: the fact is carried for {rate:.0%}; by words alone {words:.0%}", rate >= 0.9

        dice, vocabulary = random.Random(1), " ".join(fact for fact, _ in PAIRS).split()
        texts = [f"{' '.join(dice.sample(vocabulary, 14))} {n}" for n in range(10_000)]
        id = agent_with(database, list(map(memory, texts)), "many").id
        for _ in range(40):
            both.prepare(AgentStore(database).get(id))
        assert len(both.search(AgentStore(database).get(id), "owner", 10_000)) > 5000 and not model.trouble

        def milliseconds(recall, question):
            began = time.perf_counter()
            assert len(recall.memories_for_turn(AgentStore(database).get(id), question)) == 10
            return (time.perf_counter() - began) * 1000

        times = [milliseconds(both, question) for _, question in PAIRS * 4]
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        first = milliseconds(Recall(database, model), PAIRS[0][1])
        text = f"10,000 memories: median {median:.0f} ms, 95th percentile {high:.0f} ms; {first:.0f} ms after a change"
        yield text, high < 50

"""Which memories a turn carries."""

from contextlib import closing

import psutil
from hypothesis import given
from hypothesis import strategies as st

from pullwright.memory import embedder
from pullwright.memory.embedder import Embedder
from pullwright.memory.index import Index, terms
from pullwright.memory.recall import Recall
from pullwright.store.agents import AgentStore
from pullwright.store.database import Database
from pullwright.store.memories import MemoryStore
from support.memories import PAIRS, agent_with, hit_rate, labelled_agent, memory
from support.tools import installed


def embedding_processes():
    return [child for child in psutil.Process().children() if "embedding_process" in "".join(child.cmdline())]


def test_the_real_model_finds_facts_that_share_few_words_with_the_question(database, tmp_path):
    now = [0]
    with closing(Embedder({"HF_HUB_OFFLINE": "1"}, installed("embeddings"), lambda: now[0])) as model:
        recall, agent = Recall(database, model), labelled_agent(database)
        words_alone = Recall(database, Embedder({"PULLWRIGHT_EMBEDDINGS": "off"}, tmp_path))

        assert len(PAIRS) >= 40 and all(len(set(terms(fact)) & set(terms(asked))) <= 1 for fact, asked in PAIRS)
        assert hit_rate(recall, agent) >= 0.9 > hit_rate(words_alone, agent)
        assert all(vector for _, vector in MemoryStore(database, agent.id).with_embeddings())
        assert recall.search(agent, "existential dread", 10) == []

        model.rest()
        assert len(embedding_processes()) == 1
        now[0] += embedder.IDLE_S + 1
        model.rest()
        assert embedding_processes() == []
        assert "sourdough" in recall.search(agent, "baking bread", 10)[0].text


def test_words_alone_serve_when_the_model_cannot_be_had(tmp_path):
    with closing(Database(tmp_path / "test.db")) as database:
        recall = Recall(database, Embedder({"PULLWRIGHT_EMBEDDINGS": str(tmp_path)}, tmp_path))
        faint = [memory(f"Parsing note {n}", salience=0.1) for n in range(12)]
        agent = agent_with(database, [*faint, memory("Parsing note 99"), memory("Tea", "working"), memory("Coffee")])

        carried = [carried.text for carried in recall.memories_for_turn(agent, "How do I parse this?")]

        assert (carried[:2], len(carried), "Coffee" in carried) == (["Tea", "Parsing note 99"], 10, False)
        assert "could not be read from the folder" in recall.embedder.trouble and embedding_processes() == []
        MemoryStore(database, agent.id).remove(id="Tea")
        assert recall.memories_for_turn(AgentStore(database).get(agent.id), "tea") == []


@given(st.lists(st.text(max_size=30), min_size=1, max_size=6, unique=True), st.text(max_size=30))
def test_words_find_exactly_the_memories_that_share_one(texts, asked):
    found = Index([(memory(text), None) for text in texts]).best(asked, None, limit=9, least_likeness=0.1)
    assert {recalled.text for recalled in found} == {text for text in texts if set(terms(text)) & set(terms(asked))}

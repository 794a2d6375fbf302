from random import Random
from typing import get_args

import numpy as np
import pytest
import torch

from rolecall.core.documents import Mention, mentions
from rolecall.core.schema import Schema
from rolecall.mile.instances import InstanceDatabase, instance_ids
from rolecall.mile.selection import EXACT_UP_TO, Selector
from rolecall.mile.settings import Selection
from rolecall.mile.states import score_instances

from .samples import corpus, document

PURCHASE = document("buy", "Zoltan bought cobalt.", "trade.buy", "bought", buyer="Zoltan", goods="cobalt")
LABELS = [*corpus(18), PURCHASE]


@pytest.fixture
def make_selector(make_reader, encoder):
    def make(documents, schema=None, **settings):
        reader = make_reader(documents, schema, **settings)
        return Selector(InstanceDatabase.build(mentions(documents), reader, encoder), reader, encoder)

    return make


def chosen(selector, query, strategy, count, random=None):
    rows = selector.select(Mention(query, 0), strategy, count, random)
    return [selector.database.entries[row].instance for row in rows]


@pytest.mark.parametrize("strategy", get_args(Selection))
def test_an_event_never_retrieves_its_own_document(make_selector, strategy):
    twice = LABELS[0].model_copy(update={"events": LABELS[0].events + LABELS[1].events})
    copied = LABELS[0].model_copy(update={"id": "copy"})
    selector = make_selector([twice, copied, *LABELS[1:]])
    for random in (None, Random(0)):
        found = chosen(selector, twice, strategy, 50, random)
        assert sorted(i.document_id for i in found) == sorted(d.id for d in LABELS[1:])


def test_each_strategy_selects_by_its_own_measure(make_selector):
    selector = make_selector(LABELS)
    query = document("q", "Zoltan and Omar met in Oslo.", "contact.meet", "met")
    assert {i.type for i in chosen(selector, query, "type", 6)} == {"contact.meet"}
    assert chosen(selector, query, "keyword", 1)[0].document_id in {"buy", "d5", "d15"}
    assert "buy" in {i.document_id for i in chosen(selector, query, "hybrid", 8)}
    assert {i.type for i in chosen(selector, PURCHASE, "category", 12)} == {"trade.sell"}
    similar = document("q", "Somebody bought cobalt.", "contact.meet", "bought")
    assert chosen(selector, similar, "similarity", 1)[0].document_id == "buy"


def test_a_category_comes_from_the_schema_or_else_from_similar_names(make_selector):
    names = ["sell", "selling", "sale", "earthquake", "flood"]
    labels = [document(name, f"A {name} here.", name, name) for name in names]
    assert make_selector(labels).category("sell") == {0, 1, 2}
    schema = Schema.model_validate({"types": {"sell": {"category": "x"}, "flood": {"category": "x"}}})
    assert make_selector(labels, schema).category("sell") == {0, 4}


def test_a_keyword_needs_the_votes_of_two_predictors(make_selector):
    text = "Yesterday, as many of the local papers had said, Omar quietly sold timber."
    query = Mention(document("q", text, "trade.sell", "sold"), 0)
    assert make_selector(LABELS).keywords(query, set()) == pytest.approx({"omar": 1.0, "timber": 0.65})


def test_preselection_varies_the_instances_and_can_be_turned_off(make_selector):
    def draws(selector):
        return {frozenset(selector.select(Mention(LABELS[0], 0), "type", 3, Random(n))) for n in range(8)}

    assert len(draws(make_selector(LABELS))) > 1
    assert len(draws(make_selector(LABELS, preselection=0))) == 1


def test_a_large_database_is_searched_through_hnsw_and_small_filters_exactly(make_selector):
    small = make_selector(LABELS)
    keys = np.random.default_rng(0).normal(size=(2 * EXACT_UP_TO, 32)).astype(np.float32)
    keys /= np.linalg.norm(keys, axis=1, keepdims=True)
    database = InstanceDatabase(small.database.entries[:1] * len(keys), keys, [])
    selector = Selector(database, small.reader, small.backbone)
    assert selector.graph.ntotal == len(keys)
    for allowed in (range(1, len(keys)), range(1, len(keys), 100)):
        assert (
            selector.nearest(keys[0], allowed, 5) == sorted(allowed, key=lambda row: -keys[row] @ keys[0])[:5]
        )
    assert selector.nearest(keys[0], [7], 5) == [7]


@pytest.mark.parametrize(
    ("construction", "empty", "filled"),
    [("context", False, False), ("context+filled", False, True), ("template+context+filled", True, True)],
)
def test_the_three_constructions(make_reader, construction, empty, filled):
    reader = make_reader(LABELS, construction=construction)
    text = reader.vocabulary.tokenizer.decode(instance_ids(Mention(PURCHASE, 0), reader))
    assert "< instance >" in text and "* * bought * *" in text
    assert ("buyer : ;" in text, "buyer : zoltan ;" in text) == (empty, filled)


@pytest.mark.parametrize(("tokens", "pooling", "length"), [(96, True, 48), (96, False, 96), (256, True, 128)])
def test_instance_lengths(make_selector, tokens, pooling, length):
    labelled = document("d", "word " * 400 + "Omar sold it." + " word" * 400, "sale", "sold", seller="Omar")
    selector = make_selector([labelled], retrieval=True, instance_tokens=tokens, instance_pooling=pooling)
    assert selector.database.states[0].shape == (length, 384)
    assert "* * sold * *" in selector.reader.vocabulary.tokenizer.decode(
        instance_ids(Mention(labelled, 0), selector.reader)
    )


def test_the_scoring_selector_prefers_the_instance_that_the_event_attends_to():
    states, other = torch.randn(2, 10, 64, generator=torch.Generator().manual_seed(0))
    scores = score_instances(states, [other, states[:4], -states], temperature=1)
    assert scores.argmax() == 1
    assert score_instances(states, [other, states[:4], -states], temperature=0.01).argmax() != 1

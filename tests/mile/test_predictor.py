import json
import shutil

import pytest
import torch

from rolecall.core.documents import Argument, Document, Event, Mention, mentions
from rolecall.core.errors import InputError
from rolecall.mile import answers, storage
from rolecall.mile.answers import Labelled, Reading, RoleReading
from rolecall.mile.hardware import Int8Linear
from rolecall.mile.predictor import Predictor

from .samples import corpus, document

SALE = document("s", "Maria sold fuel on day 99.", "trade.sell", "sold", seller="Maria", goods="fuel")
MEETING = document("m", "Priya and Omar met in Lima on day 98.", "contact.meet", "met")


@pytest.fixture(scope="module")
def predictor(trained):
    return Predictor.load(trained)


def values(prediction):
    return [(argument.role, argument.text) for argument in prediction.arguments]


def test_several_values_empty_roles_and_probabilities(predictor):
    sale, meeting = predictor.predict(mentions([SALE, MEETING]))
    assert values(sale) == [("seller", "Maria"), ("goods", "fuel")]
    assert values(meeting) == [("participant", "Priya"), ("participant", "Omar"), ("place", "Lima")]
    assert all(a.source == "mile" and 0 < a.confidence <= 1 for a in sale.arguments + meeting.arguments)
    assert (
        sum(a.confidence for a in meeting.arguments[:2]) > 1
    )  # The two values do not share one probability.
    assert 0 < sale.certainty <= min(a.confidence for a in sale.arguments)
    texts = {d.id: d.text for d in corpus(45)}
    assert [i.text for i in sale.instances] == [texts[i.document_id] for i in sale.instances]
    assert len(sale.instances) == 3


def test_held_out_predictions_never_met_their_own_labels(predictor):
    report = predictor.report
    held_out = {found.document_id for found in report.held_out}
    assert len(held_out) == 15 and report.estimate.f1 > 80 and report.estimate.interval
    assert not held_out & {i.document_id for found in report.held_out for i in found.prediction.instances}


@pytest.mark.parametrize(
    "text", ["İ 😀 Zoe\u0308 sold 喀布尔\u00a0in </s> Oslo", "sold", "x" * 9000 + " sold it"]
)
def test_offsets_are_exact_in_any_text(predictor, text):
    (prediction,) = predictor.predict(mentions([document("d", text, "trade.sell", "sold")]))
    assert all(text[a.start : a.end] == a.text for a in prediction.arguments + prediction.alternatives)
    assert 0 <= prediction.certainty <= 1


def test_an_empty_text_gives_nothing_and_an_unknown_type_is_refused(predictor):
    empty = Document(id="d", text="", events=[Event(type="trade.sell")])
    assert predictor.predict(mentions([empty]))[0].arguments == []
    assert predictor.predict([]) == []
    with pytest.raises(InputError, match="does not know the type 'flood'"):
        predictor.predict(mentions([document("d", "It flooded.", "flood", "flooded")]))


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_faster_arithmetic_and_batching_keep_the_answers(trained, precision):
    events = mentions([SALE, MEETING, *corpus(4)])
    exact = Predictor.load(trained, "fp32")
    alone = [values(exact.predict([event])[0]) for event in events]
    assert [values(found) for found in Predictor.load(trained, precision).predict(events)] == alone


def test_an_int8_layer_is_close_and_does_not_mix_rows():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 32), torch.randn(2, 5, 64)
    inputs[1] *= 1000
    assert torch.allclose(Int8Linear(layer)(inputs)[0], layer(inputs)[0], atol=0.03)
    assert torch.equal(Int8Linear(layer)(inputs)[0], Int8Linear(layer)(inputs[:1])[0])


def test_new_labels_join_the_database_without_training(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "copy")
    predictor = Predictor.load(folder)
    before = predictor.version
    added = [
        document(f"new{n}", f"Zoltan sold cobalt, lot {n}.", "Trade.Sell", "sold", seller="Zoltan")
        for n in range(6)
    ]
    assert predictor.add_instances(added) == predictor.add_instances(added) == 51
    again = Predictor.load(folder)
    assert before != again.version == predictor.version
    (prediction,) = again.predict(
        mentions([document("q", "Zoltan sold cobalt, lot 9.", "trade.sell", "sold")])
    )
    assert prediction.instances[0].values == {"seller": ["Zoltan"]}


def test_a_missing_or_newer_model_is_explained(trained, tmp_path):
    with pytest.raises(InputError, match="no trained model"):
        Predictor.load(tmp_path)
    record = json.loads((trained / storage.MANIFEST).read_text()) | {"format": storage.FORMAT + 1}
    (tmp_path / storage.MANIFEST).write_text(json.dumps(record))
    with pytest.raises(InputError, match="has format"):
        Predictor.load(tmp_path)


def reading(role, empty, **probabilities):
    candidates = [
        Argument(role=role, text=text, start=(at := SALE.text.index(text)), end=at + len(text), confidence=p)
        for text, p in probabilities.items()
    ]
    return RoleReading(role=role, candidates=candidates, empty=empty)


def test_rejected_candidates_are_alternatives_and_an_empty_role_counts_in_certainty(make_reader):
    roles = [reading("seller", 0, Maria=0.7, fuel=0.3), reading("place", 0.6, day=0.2)]
    prediction = answers.decide(make_reader(corpus(3)), Mention(SALE, 0), Reading(roles=roles), 0.25)
    assert values(prediction) == [("seller", "Maria")]
    assert [(a.text, a.confidence) for a in prediction.alternatives] == [("fuel", 0.3), ("day", 0.2)]
    assert prediction.certainty == 0.6


def test_a_vote_is_the_mean_of_each_networks_best_passage():
    first = Reading(roles=[reading("seller", 0.1, Maria=0.8), reading("seller", 0.9, Maria=0.1)])
    second = Reading(roles=[reading("seller", 0.3, Maria=0.4, fuel=0.3)])
    [seller] = answers.voted([first, second]).roles
    assert [(a.text, a.confidence) for a in seller.candidates] == [("Maria", 0.6), ("fuel", 0.15)]
    assert seller.empty == pytest.approx(0.2)


def test_the_threshold_moves_only_on_consistent_evidence(make_reader):
    def held_out(wrong):
        right, extra = reading("seller", 0, Maria=0.9), reading("place", 0.5, day=0.42)
        return [
            Labelled(
                Mention(SALE.model_copy(update={"id": str(n)}), 0),
                Reading(roles=[right, extra][: 1 + (n < wrong)]),
            )
            for n in range(20)
        ]

    reader = make_reader(corpus(3))
    assert answers.choose_threshold(reader, held_out(wrong=1)) == answers.choose_threshold(reader, [])
    assert answers.choose_threshold(reader, held_out(wrong=10)) == 0.45

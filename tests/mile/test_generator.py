import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall.core.documents import Mention, mentions
from rolecall.core.errors import InputError
from rolecall.core.schema import Schema
from rolecall.core.text import is_word_edge
from rolecall.mile.generator import TemplateFiller
from rolecall.mile.predictor import Predictor
from rolecall.mile.training import train

from .samples import ENCODER_DECODER, QUICK, corpus, document

VOCABULARY = 30522


def written(filler, passage, scores_after):
    readings, tokens = [], []
    writer = filler.write(passage, 0, readings)
    try:
        tokens.append(next(writer))
        while True:
            tokens.append(writer.send(scores_after(tokens)))
    except StopIteration:
        return {reading.role: reading.candidates for reading in readings}


def test_the_training_target_decodes_to_the_labels(make_reader):
    text = "Omar left early, long before that. Then Omar and Anna Berg met."
    meeting = document("d", text, "contact.meet", "met", participant=["Omar", "Anna Berg"])
    reader = make_reader(corpus(3))
    filler, (passage,) = TemplateFiller(reader), reader.passages(Mention(meeting, 0))
    target = [*filler.target(passage), 0]
    found = written(
        filler, passage, lambda so_far: 30.0 * (torch.arange(VOCABULARY) == target[len(so_far) - 1])
    )
    assert found["place"] == []
    # Of two mentions with the same words, the one nearer the trigger is taken.
    assert [(a.text, a.start) for a in found["participant"]] == [("Omar", 40), ("Anna Berg", 49)]
    assert all(a.confidence > 0.99 for a in found["participant"])


@given(seed=st.integers(0, 2**31), text=st.text("ab İ袭;|.😀Annapolis", max_size=40))
@settings(deadline=None, max_examples=60)
def test_whatever_the_model_prefers_each_value_is_whole_words_of_the_document(make_reader, seed, text):
    text += " met"
    reader = make_reader(corpus(3))
    (passage,) = reader.passages(Mention(document("d", text, "contact.meet", "met"), 0))
    random = torch.Generator().manual_seed(seed)
    found = written(TemplateFiller(reader), passage, lambda _: torch.randn(VOCABULARY, generator=random))
    assert set(found) == {"participant", "place"}
    for value in found["participant"] + found["place"]:
        assert value.text and text[value.start : value.end] == value.text
        assert is_word_edge(text, value.start) and is_word_edge(text, value.end)


@pytest.mark.parametrize("head", ["generate", "pointer"])
def test_an_encoder_decoder_learns_with_instances_in_padded_batches(tmp_path, head):
    changes = {"backbone": ENCODER_DECODER, "head": head, "retrieval": True, "instance_tokens": 24}
    changes |= {"instances": 1, "epochs": 8, "learning_rate": 1e-3, "roles_per_pass": 12}
    train(corpus(8), Schema(), tmp_path, QUICK.model_copy(update=changes))
    events = mentions(corpus(8))
    predictions = Predictor.load(tmp_path).predict(events)
    right = [
        any((a.role, a.start, a.end) == (gold.role, gold.start, gold.end) for a in prediction.arguments)
        for mention, prediction in zip(events, predictions, strict=True)
        for gold in mention.event.arguments
    ]
    assert sum(right) >= len(right) / 2
    assert all(len(prediction.instances) == 1 for prediction in predictions)


def test_generation_needs_a_decoder(tmp_path):
    with pytest.raises(InputError, match="needs an encoder-decoder"):
        train(corpus(3), Schema(), tmp_path, QUICK.model_copy(update={"head": "generate"}))

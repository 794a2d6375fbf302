import numpy as np

from rolecall.memory.embedding import embed
from rolecall.mile.detection.encoder import Encoder


def test_the_vectors_are_those_that_transformers_gives():
    texts = ["thief of theft: The person who takes it.", "", "地点 😀 İzmir", "A long rule. " * 25]
    assert np.abs(np.array(embed(texts)) - Encoder.pretrained().sentences(texts).numpy()).max() < 1e-3


def test_a_text_past_the_models_limit_is_cut():
    assert embed(["word " * 300]) == embed(["word " * 3000])

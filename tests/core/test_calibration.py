import random

import pytest

from rolecall import Argument
from rolecall.core.calibration import Calibration, Outcome, expected_error


def outcome(confidence, right):
    return Outcome(Argument(role="r", text="x", start=0, end=1, confidence=confidence), right)


@pytest.mark.parametrize("power", [0.3, 1, 3])
def test_calibration_mends_a_model_that_is_too_sure_or_too_shy(power):
    chance = random.Random(power)
    truths = [chance.random() for _ in range(6000)]
    found = [outcome(p**power / (p**power + (1 - p) ** power), chance.random() < p) for p in truths]
    scale = Calibration.fit(found[:1000])
    error, _ = expected_error([[Outcome(scale.applied(value), right)] for value, right in found[1000:]])
    assert error < 0.05
    assert (expected_error([[one] for one in found])[0] > 0.1) == (power != 1)


def test_the_error_is_the_weighted_gap_in_each_bin():
    found = [outcome(0.95, True), outcome(0.95, False), outcome(0.25, False), outcome(None, True)]
    assert expected_error([found])[0] == round((2 * 0.45 + 0.25) / 3, 3)
    assert expected_error([[outcome(None, True)]]) is None


def test_few_values_give_no_calibration_and_flawless_ones_no_certainty():
    assert Calibration.fit([outcome(0.5, True)] * 10) is None
    value = outcome(None, True).value
    assert 0.9 < Calibration.fit([Outcome(value, True)] * 30).applied(value).confidence < 0.99


def test_rejected_candidates_steady_the_scale_but_are_not_enough_alone():
    chance = random.Random(0)

    def draw(count, low, high):
        stated = (chance.uniform(low, high) for _ in range(count))
        return [outcome(p, chance.random() < p / (2 - p)) for p in stated]

    def error(scale):
        return sum(abs(scale.applied(v).confidence - v.confidence / (2 - v.confidence)) for v, _ in later)

    later, samples = draw(50, 0.3, 1), [(draw(30, 0.3, 1), draw(200, 0.01, 0.3)) for _ in range(20)]
    alone = sum(error(Calibration.fit(given)) for given, _ in samples)
    assert sum(error(Calibration.fit(*sample)) for sample in samples) < alone
    assert Calibration.fit(draw(10, 0.3, 1), draw(200, 0.01, 0.3)) is None

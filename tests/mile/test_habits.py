import pytest

from rolecall.core.documents import Argument, Span, mentions
from rolecall.mile.answers import RoleReading
from rolecall.mile.habits import Habits
from rolecall.mile.settings import PRESETS, MileSettings

from .samples import corpus, document

TEXT = "Omar left early. Then old Tom Hall junior or Ivan sold fuel to Lucia."
HABITS = Habits.of(mentions(corpus(30)), MileSettings())


def weighed(role, *texts, trigger="sold", habits=HABITS):
    """Candidates that the network finds equally likely, and as likely as none."""
    share = 1 / (len(texts) + 1)
    spans = [Span.of(TEXT, TEXT.index(text), TEXT.index(text) + len(text)) for text in texts]
    candidates = [Argument(role=role, confidence=share, **dict(span)) for span in spans]
    (mention,) = mentions([document("d", TEXT, "trade.sell", trigger)])
    reading = habits.weighed(mention, RoleReading(role=role, candidates=candidates, empty=share))
    shares = [found.confidence for found in reading.candidates]
    assert sum(shares) + reading.empty == pytest.approx(1, abs=0.01)
    return shares


def test_a_tie_goes_to_the_place_and_the_length_that_the_labels_show():
    near, far, trigger, long = weighed("seller", "Ivan", "Omar", "sold", "old Tom Hall junior or Ivan")
    assert near > max(far, trigger, long)


def test_a_role_that_is_often_empty_needs_more_evidence():
    assert weighed("seller", "Ivan") > weighed("unlabelled", "Ivan") > weighed("place", "Ivan")


def test_two_sure_values_of_one_role_both_stay_sure():
    (mention,) = mentions([document("d", TEXT, "trade.sell", "sold", seller=["Omar", "Ivan"])])
    candidates = [value.model_copy(update={"confidence": 0.98}) for value in mention.event.arguments]
    reading = HABITS.weighed(mention, RoleReading(role="seller", candidates=candidates, empty=0))
    assert all(found.confidence > 0.8 for found in reading.candidates)


@pytest.mark.parametrize(("label", "found"), [("Lucia", ["Lucia"]), ("Lucia.", ["Lucia.", "Lucia"])])
def test_a_closing_mark_is_left_out_unless_the_labels_take_it_in(label, found):
    [mention] = mentions([document("d", TEXT, "trade.sell", "sold", buyer=["Lucia.", "Lucia"])])
    habits = Habits.of(mentions([document("l", TEXT, "trade.sell", "sold", buyer=label)]), MileSettings())
    candidates = [value.model_copy(update={"confidence": 0.45}) for value in mention.event.arguments]
    reading = habits.weighed(mention, RoleReading(role="buyer", candidates=candidates, empty=0.1))
    assert [value.text for value in reading.candidates] == found
    assert sum(value.confidence for value in reading.candidates) > 0.8


def test_a_word_that_labels_leave_outside_a_value_is_left_out():
    def prefers_the_bare_name(seller):
        labels = [
            document(str(n), "An old Ann Berg sold it.", "trade.sell", "sold", seller=seller)
            for n in range(3)
        ]
        bare, whole = weighed(
            "seller",
            "Tom Hall junior",
            "old Tom Hall junior",
            habits=Habits.of(mentions(labels), MileSettings()),
        )
        return bare > whole

    assert prefers_the_bare_name("Ann Berg") and not prefers_the_bare_name("old Ann")


def test_place_does_not_count_without_a_trigger():
    near, far = weighed("seller", "Ivan", "Omar", trigger=None)
    assert near == far


def test_labels_with_no_values_change_nothing():
    bare = Habits.of(mentions([document("d", TEXT, "trade.sell", "sold")]), MileSettings())
    assert weighed("seller", "Ivan", habits=bare) == [0.5]


def test_the_baselines_have_no_habits():
    assert Habits.of(mentions(corpus(3)), PRESETS["plain-pointer"]) is None

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import attacks

import rolecall
from rolecall import Argument, Document, Event, Rule
from rolecall.core import scoring
from rolecall.core.check_search import Answered, CheckSearch
from rolecall.core.checks import VOCABULARY, enforce
from rolecall.core.documents import Mention, mentions
from rolecall.core.grounding import ground

TEXT = (
    "Talks failed in Oslo, Norway. Their leader, who fled, said the army, police and militia "
    "shelled about 1,200 homes of farmers near “Old Homs”, and they hit the town's mill."
)
MENTION = Mention(Document(id="d", text=TEXT, events=[Event(type="t", trigger=ground(TEXT, "shelled"))]), 0)
EVERY_CHECK = [f"{name}={kind.limits[-1]}" if kind.limits else name for name, kind in VOCABULARY.items()]


def answer(value, role="r", mention=MENTION, confidence=None):
    return Argument(role=role, confidence=confidence, **dict(ground(mention.document.text, value)))


@pytest.mark.parametrize(
    ("check", "before", "after"),
    [
        ("drop_article", ["the army", "they"], ["army", "they"]),
        ("drop_determiner", ["Their leader"], ["leader"]),
        ("drop_preposition", ["in Oslo"], ["Oslo"]),
        ("add_article", ["army", "police"], ["the army", "police"]),
        (
            "split_coordination",
            ["army, police and militia", "Oslo, Norway"],
            ["army", "police", "militia", "Oslo, Norway"],
        ),
        ("join_coordination", ["police", "army", "militia", "mill"], ["army, police and militia", "mill"]),
        ("drop_clause", ["leader, who fled", "1,200 homes"], ["leader", "1,200 homes"]),
        ("drop_modifier", ["homes of farmers"], ["homes"]),
        ("drop_punctuation", ["“Old Homs”,", "town's"], ["Old Homs", "town"]),
        ("keep_number", ["about 1,200 homes", "mill"], ["1,200", "mill"]),
        ("keep_name", ["failed in Oslo", "the army"], ["Oslo", "the army"]),
        ("keep_last_word", ["Their leader"], ["leader"]),
        ("not_trigger", ["militia shelled", "army"], ["army"]),
        ("no_pronoun", ["they", "army"], ["army"]),
        ("needs_name", ["Oslo", "army"], ["Oslo"]),
        ("needs_number", ["1,200 homes", "army"], ["1,200 homes"]),
        ("max_words=2", ["homes of farmers", "the army"], ["the army"]),
        ("same_sentence", ["Oslo", "army"], ["army"]),
        ("nearest_only", ["Oslo", "militia"], ["militia"]),
    ],
)
def test_each_check(check, before, after):
    found, [change] = enforce([check], "r", MENTION, [answer(value) for value in before])
    assert [value.text for value in found] == change.after == after


def test_checks_that_use_the_models_probability():
    answers = [answer("army", "r", confidence=0.1), answer("the army", "s", confidence=0.6)]
    for check in ("one_role", "min_confidence=0.2"):
        assert [len(enforce([check], role, MENTION, answers)[0]) for role in "rs"] == [0, 1]


@given(st.lists(st.sampled_from(EVERY_CHECK)), st.integers(0, len(TEXT) - 1), st.integers(1, 60))
def test_checks_keep_every_value_on_its_offsets(checks, start, size):
    value = answer("army").moved(TEXT, start, min(start + size, len(TEXT)))
    found, _ = enforce(Rule(checks=checks).checks, "r", MENTION, [value])
    assert all(v.text and TEXT[v.start : v.end] == v.text for v in found)


@pytest.mark.parametrize("check", ["run_code", "max_words", "max_words=many", "drop_article=2"])
def test_only_the_vocabulary_is_accepted(check):
    with pytest.raises(ValueError, match=r"not a check|number"):
        Rule(checks=[check])


def search(labels, say, locked=()):
    events = mentions(rolecall.convert(labels))
    examples = [Answered(m, [answer(say(a), a.role, m) for a in m.event.arguments]) for m in events]
    return CheckSearch(
        examples, {(m.event.type, a.role): () for m in events for a in m.event.arguments}, locked
    )


def with_article(argument):
    return f"the {argument.text}" if argument.role == "attacker" else argument.text


def test_a_convention_is_pooled_across_types_but_not_into_a_locked_rule():
    found = search(
        attacks(3) + attacks(1, kind="raid") + attacks(1, kind="siege"), with_article, [("siege", "attacker")]
    )
    plan = found.fit()
    assert plan["attack", "attacker"] == plan["raid", "attacker"] == ("drop_article",)
    assert plan["siege", "attacker"] == ()


def test_a_check_that_the_labels_contradict_is_not_learned():
    """Every attacker is wrong, so `needs_name` would raise the score, but it would drop the labels too."""
    plan = search(attacks(10), lambda a: "witnesses" if a.role == "attacker" else a.text).fit()
    assert plan["attack", "attacker"] == ()


def test_cross_validation_gives_no_credit_for_a_check_learned_from_the_same_example():
    found = search(attacks(10), lambda a: "the rebels" if a.text == "rebels" else a.text)
    assert scoring.total(found.counts(index, found.fit()) for index in range(10)).errors == 0
    assert scoring.total(found.cross_validated()).errors == 2

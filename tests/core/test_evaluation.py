import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import attack, attacks

import rolecall
from rolecall import Argument, InputError
from rolecall.core import scoring

ARGUMENTS = st.lists(
    st.builds(
        lambda role, start, size: Argument(role=role, text="x" * size, start=start, end=start + size),
        st.sampled_from("ab"),
        st.integers(0, 4),
        st.integers(1, 3),
    ),
    max_size=6,
)


def answered(number, **roles):
    record = attack(number)
    record["events"][0]["arguments"] = [{"role": role, "text": text} for role, text in roles.items()]
    return record


def test_each_kind_of_error():
    results = [
        answered(0, attacker="the rebels", place="Homs"),
        answered(1, place="militia", victim="witnesses"),
        answered(2, attacker="Martians"),
    ]
    result = rolecall.evaluate(attacks(4), results)
    assert result.errors == {"missed": 5, "extra": 2, "wrong_boundary": 1, "wrong_role": 1}
    assert (result.arg_c.correct, result.arg_i.correct, result.arg_c.predicted, result.arg_c.gold) == (
        1,
        2,
        5,
        8,
    )
    assert (result.by_role["place"].precision, result.by_role["place"].recall) == (50, 25)
    assert (result.missing_documents, result.arg_c.interval) == (1, None)


def test_a_paired_comparison_sees_a_steady_gain():
    worse = [answered(n, place=attack(n)["events"][0]["arguments"][1]["text"]) for n in range(10)]
    comparison = rolecall.evaluate(attacks(10), attacks(10), against=worse).comparison
    assert (comparison.difference, comparison.interval) == (33.33, (33.33, 33.33))


@pytest.mark.parametrize(
    ("result", "cause"),
    [({"id": "attack-0", "text": "Other."}, "differs"), ({"id": "x", "text": "t"}, "no document id")],
)
def test_results_for_other_documents_are_refused(result, cause):
    with pytest.raises(InputError, match=cause):
        rolecall.evaluate(attacks(2), [result])


@given(ARGUMENTS, ARGUMENTS)
def test_every_argument_is_right_or_in_one_mistake(gold, predicted):
    counts, mistakes = scoring.count(gold, predicted), scoring.mistakes(gold, predicted)
    assert counts.correct + sum(m.gold is not None for m in mistakes) == len(gold)
    assert counts.correct + sum(m.predicted is not None for m in mistakes) == len(predicted)
    assert (
        counts.f1 == scoring.count(predicted, gold).f1 <= scoring.count(gold, predicted, scoring.by_span).f1
    )


def test_it_agrees_with_the_official_rams_scorer(public_data):
    rams = public_data / "rams"
    score = rolecall.evaluate(rams / "test.jsonlines", rams / "bartgen_test_predictions.jsonlines").arg_c
    assert (score.f1, score.correct, score.predicted, score.gold) == (50.53, 1008, 1967, 2023)
    assert score.interval[0] < score.f1 < score.interval[1]


def test_head_f1_forgives_a_boundary_but_not_another_word():
    pytest.importorskip("en_core_web_sm")
    results = [answered(0, attacker="the rebels", place="witnesses")]
    result = rolecall.evaluate(attacks(1), results, head=True)
    assert (result.arg_c.f1, result.head.arg_c.f1) == (0, 50)


def test_coreference_f1_takes_any_mention_of_the_same_thing():
    def record(value, role="attacker"):
        events = [{"type": "attack", "arguments": [{"role": role, "text": value}]}]
        return {
            "id": "d",
            "text": "Rebels came. They fired.",
            "events": events,
            "coreference": [[[0, 6], [13, 17]]],
        }

    assert rolecall.evaluate([record("Rebels")], [record("They")]).coreference.arg_c.f1 == 100
    assert rolecall.evaluate([record("Rebels")], [record("came")]).coreference.arg_c.f1 == 0
    other_role = rolecall.evaluate([record("Rebels")], [record("They", "victim")]).coreference
    assert (other_role.arg_i.f1, other_role.arg_c.f1) == (100, 0)


def test_wikievents_clusters_credit_answers_that_lost_their_offsets(public_data):
    labels = public_data / "wikievents/dev.jsonl"
    results = [document.to_json() for document in rolecall.convert(labels)]
    for argument in (a for result in results for event in result["events"] for a in event["arguments"]):
        del argument["start"], argument["end"]
    result = rolecall.evaluate(labels, results, coref=public_data / "wikievents/coref/dev.jsonlines")
    assert result.arg_c.f1 < result.coreference.arg_c.f1 <= 100


TEXT = "Rebels shelled Homs and police raided Hama after the blast."


def found(*events):
    def event(kind, trigger, *values):
        roles = [{"role": "place" if value[0] == "H" else "doer", "text": value} for value in values]
        return {"type": kind, "trigger": trigger, "arguments": roles}

    return [{"id": "d", "text": TEXT, "events": [event(*given) for given in events]}]


def counts(score):
    return score.correct, score.predicted, score.gold


def test_found_events_are_scored_end_to_end():
    gold = found(("attack", "shelled", "Rebels", "Homs"), ("raid", "raided", "police"), ("attack", "blast"))
    results = found(("attack", "blast", "Homs"), ("attack", "raided", "police"), ("attack", "after"))
    result = rolecall.evaluate(gold, results)
    assert (counts(result.trig_i), counts(result.trig_c)) == ((2, 3, 3), (1, 3, 3))
    assert (counts(result.arg_c), counts(result.arg_c_any_trigger)) == ((0, 2, 3), (1, 2, 3))


def test_an_event_found_twice_or_in_a_text_with_none_is_extra():
    twice = rolecall.evaluate(
        found(("attack", "shelled", "Homs")), found(*[("attack", "shelled", "Homs")] * 2)
    )
    assert counts(twice.trig_i) == counts(twice.trig_c) == counts(twice.arg_c) == (1, 2, 1)
    assert counts(rolecall.evaluate(found(), found(("attack", "blast"))).trig_c) == (0, 1, 0)


def test_labels_without_triggers_match_the_most_similar_event_of_their_type():
    gold = found(("attack", None, "Rebels", "Homs"), ("attack", None, "police", "Hama"))
    right = found(("attack", "raided", "police", "Hama"), ("attack", "shelled", "Rebels", "Homs"))
    assert (rolecall.evaluate(gold, right).trig_c.f1, rolecall.evaluate(gold, right).arg_c.f1) == (100, 100)
    mixed_up = found(("attack", None, "Rebels", "Hama"), ("attack", None, "police", "Homs"))
    assert rolecall.evaluate(gold, mixed_up).arg_c.f1 == 50


def test_an_unreadable_file_is_missed_and_an_unlabelled_text_is_not_scored():
    unread = {"id": "d", "text": "", "status": "failed", "error": "cut off"}
    gold = [*found(("attack", "shelled", "Homs")), {"id": "attack-0", "text": attack(0)["text"]}]
    result = rolecall.evaluate(gold, [unread, attack(0)])
    assert (counts(result.arg_c), result.failed_documents, result.unlabelled_documents) == ((0, 0, 1), 1, 1)


EVENTS = st.lists(
    st.tuples(
        st.sampled_from("ab"), st.sampled_from([None, "shelled", "raided"]), st.sampled_from(["Homs", "Hama"])
    ),
    max_size=4,
)


@given(EVENTS, EVENTS)
def test_matching_uses_each_event_once(gold, predicted):
    result = rolecall.evaluate(found(*gold), found(*predicted))
    assert counts(result.trig_c)[1:] == counts(result.arg_c)[1:] == (len(predicted), len(gold))
    assert result.trig_c.correct <= result.trig_i.correct <= min(len(gold), len(predicted))
    assert result.arg_c.correct <= result.arg_c_any_trigger.correct
    itself = rolecall.evaluate(found(*gold), found(*reversed(gold)))
    assert itself.trig_c.correct == itself.arg_c.correct == len(gold)


def test_calibration_error_is_the_gap_between_confidence_and_precision():
    results = found(("attack", "shelled", "Rebels", "Hama"))
    gold = found(("attack", "shelled", "Rebels", "Homs"))
    assert rolecall.evaluate(gold, results).calibration_error is None
    for argument in results[0]["events"][0]["arguments"]:
        argument |= {"confidence": 0.9, "source": "mile"}
    assert rolecall.evaluate(gold, results).calibration_error.value == 0.4

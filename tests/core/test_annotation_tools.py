import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall import InputError
from rolecall.core.formats import read_labels

TEXT = "Rebels shelled old and new Homs.\nPolice watched."


def events(document):
    return [
        (event.type, event.trigger and event.trigger.text, [(a.role, a.text) for a in event.arguments])
        for event in document.events
    ]


def brat(folder, annotations, text=TEXT):
    (folder / "a.txt").write_bytes(text.encode())
    (folder / "a.ann").write_text(annotations)
    [document] = read_labels(folder)
    return document


def test_brat_links_pieces_and_attributes(tmp_path, caplog):
    document = brat(
        tmp_path,
        "E1\tAttack:T1 Agent:T2 Place:T3 Place2:T4 \nT1\tAttack 7 14\tshelled\nT2\tOrg 0 6\tRebels\n"
        "T3\tCity 15 18;27 31\told Homs\nT4\tCity 23 26\tnew\nT5\tOrg 33 39\tPolice\nT6\tOrg 0 4\tArmy\n"
        "T7\tSee 40 47\twatched\nE2\tSee:T7 Seen:E1\nA1\tNegated E2\nR1\tNear Arg1:T2 Arg2:T5\n"
        "#1\tAnnotatorNotes T1\tok\n",
    )
    places = [("Place", "old"), ("Place", "Homs"), ("Place", "new")]
    assert events(document) == [
        ("Attack", "shelled", [("Agent", "Rebels"), *places]),
        ("See", "watched", [("Seen", "shelled")]),
    ]
    assert document.events[1].fields == {"Negated": True}
    for left_out in (
        "a.ann:6: the Org 'Police' is linked to no",
        "a.ann:7: the Org 'Army' is not in",
        "a.ann:11",
    ):
        assert left_out in caplog.text


def test_brat_without_links_gives_the_spans_to_the_one_event(tmp_path):
    annotations = "T1\tSee 40 47\twatched\nT2\tSeer 33 39\tPolice\nE1\tSee:T1"
    document = brat(tmp_path, annotations, TEXT.replace("\n", "\r\n"))
    assert events(document) == [("See", "watched", [("Seer", "Police")])]
    assert brat(tmp_path, "").events == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [("E1\tAttack:T9", "'T9' is missing"), ("T2\tOrg 0", "offsets"), ("hello", "not a brat")],
)
def test_a_bad_brat_line_is_named(line, cause, tmp_path):
    with pytest.raises(InputError, match=rf"a\.ann:2: .*{cause}"):
        brat(tmp_path, f"T1\tOrg 0 6\tRebels\n{line}\n")


def region(value, label, control="label", text=TEXT):
    start = len(text[: text.index(value)].encode("utf-16-le")) // 2
    span = {"start": start, "end": start + len(value), "text": value.replace("\n", "\\n"), "labels": [label]}
    return {"id": value, "type": "labels", "from_name": control, "to_name": "text", "value": span}


def relation(tail, head, *labels, direction="right"):
    return {"type": "relation", "from_id": tail, "to_id": head, "direction": direction, "labels": labels}


def choice(name):
    return {"type": "choices", "from_name": "kind", "to_name": "text", "value": {"choices": [name]}}


def exported(folder, *results, text=TEXT):
    tasks = [
        {
            "id": n,
            "data": {"text": text, "case": "K"},
            "annotations": [] if result is None else [{"result": result}],
        }
        for n, result in enumerate(results)
    ]
    (folder / "export.json").write_text(json.dumps(tasks, indent=1))
    return read_labels(folder / "export.json")


SPANS = [region("shelled", "attack"), region("Rebels", "doer"), region("Homs", "place")]


@pytest.mark.parametrize(
    "result",
    [
        [*SPANS, relation("shelled", "Rebels"), relation("shelled", "Homs")],
        [*SPANS, relation("Rebels", "shelled"), relation("Homs", "shelled")],
        [*SPANS, relation("Rebels", "shelled", direction="left"), relation("shelled", "Homs")],
        [
            SPANS[0],
            region("Rebels", "ORG"),
            SPANS[2],
            relation("shelled", "Rebels", "doer"),
            relation("shelled", "Homs"),
        ],
        [region("shelled", "attack", "trigger"), *SPANS[1:]],
        [region("shelled", "Trigger"), *SPANS[1:], choice("attack")],
    ],
)
def test_each_way_to_mark_an_event_in_label_studio(result, tmp_path):
    marked, empty, waiting = exported(tmp_path, result, [], None)
    assert events(marked) == [("attack", "shelled", [("doer", "Rebels"), ("place", "Homs")])]
    assert (marked.id, marked.fields, empty.events, waiting.events) == ("0", {"case": "K"}, [], None)


def test_label_studio_with_a_type_for_the_text_and_offsets_that_count_an_emoji_twice(tmp_path):
    text = f"😀😀 {TEXT}"
    [document] = exported(
        tmp_path, [choice("attack"), region("Homs.\nPolice", "place", text=text)], text=text
    )
    assert events(document) == [("attack", None, [("place", "Homs.\nPolice")])]


def test_label_studio_spans_with_no_event_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"export\.json:1, item 1: no span is known to be a trigger"):
        exported(tmp_path, SPANS)


@settings(max_examples=60)
@given(
    st.lists(st.text("aé喀😀", min_size=1, max_size=3), min_size=3, max_size=6),
    st.sampled_from([" ", "\r\n"]),
)
def test_both_tools_give_the_marked_offsets(tmp_path_factory, words, gap):
    folder, text = tmp_path_factory.mktemp("marked"), gap.join(words)
    starts = [len(gap.join([*words[:n], ""])) if n else 0 for n in range(len(words))]
    marks = list(enumerate(zip(starts, words, strict=True)))
    lines = [f"T{n}\tL{n} {start} {start + len(word)}\t{word}" for n, (start, word) in marks]
    spans = [
        {"id": n, "type": "labels", "value": {"start": start, "end": start + len(word), "labels": [f"L{n}"]}}
        for n, (start, word) in marks
    ]
    links = range(1, len(words))
    from_brat = brat(folder, "\n".join([*lines, "E1\tL0:T0 " + " ".join(f"L{n}:T{n}" for n in links)]), text)
    [from_studio] = exported(folder, [*spans, *(relation(0, n) for n in links)], text=text)
    assert from_brat.events == from_studio.events
    assert [(a.start, a.text) for a in from_brat.events[0].arguments] == [mark for _, mark in marks[1:]]


def test_every_span_of_phee_in_brat_is_kept_or_reported(public_data, caplog):
    documents = {
        document.id.rpartition("/")[2]: document for document in read_labels(public_data / "phee/brat")
    }
    for path in (public_data / "phee/brat").glob("*.ann"):
        document = documents[f"{path.stem}.txt"]
        kept = [span for event in document.events for span in (event.trigger, *event.arguments)]
        assert all(document.text[span.start : span.end] == span.text for span in kept)
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.startswith("T") and f"{path}:{number}: " not in caplog.text:
                assert any(span.text in line and 0 <= span.start - int(line.split()[2]) <= 1 for span in kept)
    assert len(documents) == 193


def test_every_value_of_chinese_docee_is_kept_or_reported(public_data, caplog):
    documents = read_labels(public_data / "docee/zh_dev.json")
    kept = [(d.text, a) for d in documents for event in d.events for a in event.arguments]
    assert all(text[a.start : a.end] == a.text for text, a in kept)
    assert (len(kept), len(kept) + caplog.text.count("so it is left out")) == (3049, 3170)


def test_a_choice_is_the_type_only_where_no_trigger_gives_one(tmp_path):
    attack, quiet = exported(tmp_path, [choice("attack")], [choice("No event")])
    assert (events(attack), quiet.events) == ([("attack", None, [])], [])
    _, rated = exported(tmp_path, [region("shelled", "attack", "trigger")], [choice("urgent")])
    assert (rated.events, rated.fields["choices"]) == ([], ["urgent"])

import csv
import json
import sqlite3
from contextlib import closing
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Raw, attack, attacks, values

from rolecall import Argument, Event, InputError, OptimizeSettings, Project, Span, WaitingForBatch, convert
from rolecall.core.verdicts import Verdicts
from rolecall.review.editor import Outdated

TEXT = "Rebels shelled Homs. Later the army raided Gao, and police held a suspect."


def event(trigger, kind="attack", confidence=0.9, **roles):
    arguments = [{"role": r, "text": t, "source": "llm", "confidence": confidence} for r, t in roles.items()]
    return {"type": kind, "trigger": trigger, "arguments": arguments}


def report(*events, name="d", text=TEXT, **others):
    return {"id": name, "text": text, "events": list(events), **others}


def outline(document):
    return [(e.trigger and e.trigger.text, e.review, [a.text for a in e.arguments]) for e in document.events]


def ids(page):
    return [row.id for row in page.documents]


def test_edits_are_marked_and_undone_in_order(project, store):
    store(report(event("shelled", attacker="Rebels", place="Gao"), event("raided", attacker="the army")))
    review, editor = project.review, project.review.edit("d")
    steps = [
        lambda: editor.fix_value(0, 1, "Homs"),
        lambda: editor.add_value(1, "Place", (42, 46)),
        lambda: editor.delete_value(1, 0),
        lambda: editor.add_event("arrest", "held"),
        lambda: editor.fix_event(1, "arrest"),
        lambda: editor.delete_event(0),
        editor.accept,
    ]
    seen = []
    for step in steps:
        seen.append(review.document("d"))
        step()
    assert [(a.text, a.source) for a in seen[1].document.events[0].arguments] == [
        ("Rebels", "llm"),
        ("Homs", "user"),
    ]
    assert outline(review.document("d").document) == [
        ("raided", "corrected", ["Gao"]),
        ("held", "corrected", []),
    ]
    assert review.counts()["done"] == 1
    for earlier in reversed(seen):
        assert review.undo().document == "d"
        assert review.document("d") == earlier
    assert (review.undo(), review.labels(), review.counts()["done"]) == (None, [], 0)


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("add_value", (0, "weapon", "Homs"), "no role 'weapon'"),
        ("add_value", (0, "place", "Paris"), "not in the text"),
        ("add_value", (0, "place", (70, 500)), "hold no words"),
        ("add_value", (0, "place", (6, 7)), "hold no words"),
        ("delete_value", (0, -1), "no value -1"),
        ("delete_event", (1,), "no event 1"),
        ("add_event", ("flood",), "'flood' is unknown"),
    ],
)
def test_a_bad_edit_changes_nothing(project, store, action, arguments, message):
    store(report(event("shelled", attacker="Rebels")))
    with pytest.raises(InputError, match=message):
        getattr(project.review.edit("d"), action)(*arguments)
    assert project.review.document("d").state == "new"


def test_an_edit_of_what_the_user_no_longer_sees_is_refused(project, store):
    store(report(event("shelled", attacker="Rebels")))
    seen = project.review.document("d")
    store(report(event("raided", attacker="army"), event("shelled", attacker="Rebels")))
    with pytest.raises(Outdated):
        project.review.edit("d", seen.version).delete_event(0)


def test_corrections_survive_an_extraction_that_finds_other_events(project, store):
    store(report(event("shelled", place="Gao"), event("raided"), event("held")), found=True)
    editor = project.review.edit("d")
    editor.fix_value(0, 0, "Homs")
    editor.delete_event(2)
    editor.accept()
    store(
        report(event("police held"), event("held", "arrest"), event("shelled Homs", place="army")), found=True
    )
    assert outline(editor.view().document) == [
        ("shelled", "corrected", ["Homs"]),
        ("raided", "accepted", []),
        ("held", None, []),
    ]
    [row] = project.review.documents(event_type="arrest").documents
    assert (row.state, row.corrected) == ("started", True)
    assert [e.trigger.text for e in project.review.labels()[0].events] == ["shelled", "raided"]


def test_an_added_event_does_not_swallow_one_of_the_models(project, store):
    store(report(event(None, attacker="Rebels")))
    project.review.edit("d").add_event("attack")
    store(report(event(None, attacker="army")))
    assert outline(project.review.document("d").document) == [(None, None, ["army"]), (None, "corrected", [])]


def test_corrections_of_a_changed_text_are_kept_but_not_applied(project, store):
    original = report(event("shelled", place="Gao"))
    store(original)
    project.review.edit("d").fix_value(0, 0, "Homs")
    store(report(event("shelled", place="Gao"), text=f"Update: {TEXT}"))
    changed = project.review.document("d")
    assert (outline(changed.document), changed.earlier_texts) == ([("shelled", None, ["Gao"])], 1)
    assert project.review.documents().documents[0].state == "new"
    [label] = project.review.labels()
    assert (label.text, values(label)) == (TEXT, [("place", "Homs")])
    store(original)
    assert values(project.review.document("d").document) == [("place", "Homs")]


_SPANS = st.builds(
    lambda start, size: Span.of(TEXT, start, start + size), st.integers(0, 9), st.integers(1, 4)
)
_EVENTS = st.lists(
    st.builds(
        Event,
        type=st.sampled_from(["attack", "arrest"]),
        trigger=st.none() | _SPANS,
        arguments=st.lists(_SPANS.map(lambda span: Argument(role="place", **dict(span))), max_size=2),
    ),
    max_size=4,
)


@given(_EVENTS, _EVENTS, st.lists(st.sampled_from(["leave", "accept", "delete"]), min_size=4, max_size=4))
def test_no_verdict_is_lost_and_every_answer_is_accounted_for_once(first, second, actions):
    verdicts = Verdicts().over(first)
    for verdict, action in zip(verdicts.events, actions, strict=False):
        if action != "leave":
            verdict.now = (
                verdict.now.model_copy(update={"review": "accepted"}) if action == "accept" else None
            )
    assert verdicts.over(first) == verdicts
    carried = verdicts.over(second)
    assert carried.reviewed == verdicts.reviewed
    assert sorted(v.answer for v in carried.events if v.answer is not None) == list(range(len(second)))


def test_only_reviewed_events_become_labels(project, store):
    guesses = event("shelled", attacker="Rebels"), event("raided", place="Homs")
    store(*(report(*guesses, name=name) for name in ("untouched", "part", "deleted", "given")))
    store(report(name="none"), report(*guesses, name="found"), found=True)
    project.review.edit("part").accept(0)
    project.review.edit("deleted").delete_event(1)
    for name in ("given", "none", "found"):
        project.review.edit(name).accept()
    labels = {label.id: (len(label.events), label.all_events_marked) for label in project.review.labels()}
    assert labels == {"part": (1, False), "given": (2, False), "none": (0, True), "found": (2, True)}


def test_the_list_sorts_filters_searches_and_pages(project, store):
    store(
        report(event("shelled", confidence=0.8, place="Homs"), name="sure"),
        report(event("held", "arrest", confidence=0.2, suspect="suspect"), name="unsure", note=float("nan")),
        report(name="blank", text="Удар по Кабулу: 100% [sic] 喀布尔"),
        report(name="broken", status="failed", error="no reply"),
        report(event("shelled", confidence=0.1, place="Homs"), name="finished"),
    )
    review = project.review
    review.edit("finished").accept()
    assert ids(review.documents()) == ["broken", "unsure", "sure", "blank", "finished"]
    assert (review.documents(offset=1, limit=2).total, ids(review.documents(offset=1, limit=2))) == (
        5,
        ["unsure", "sure"],
    )
    assert ids(review.documents(order="input", show="open")) == ["sure", "unsure", "blank", "broken"]
    assert ids(review.documents(event_type="attack", show="open")) == ["sure"]
    for words in ("кАБУЛ удар", "%", "[sic]", "喀布", "BLANK"):
        assert ids(review.documents(words)) == ["blank"]
    for words in ("*", "?", "_", "' OR 1 --", "Homs Кабул"):
        assert review.documents(words).total == 0


def test_the_queue_prefers_doubt_variety_and_types_with_few_labels(project, store):
    def doubtful(name, text, kind, confidence):
        return report(event(None, kind, confidence, place=text.split()[-1]), name=name, text=text)

    store(
        doubtful("known", "Gunmen stormed a market in Goma", "attack", 0.5),
        doubtful("doubtful", "Pirates boarded two ships off Aden", "attack", 0.2),
        doubtful("twin", "Pirates boarded two ships near Aden", "attack", 0.21),
        doubtful("sure", "Jets hit the airfield at Sirte", "attack", 0.5),
        doubtful("rare", "Police detained one man outside Gao", "arrest", 0.3),
    )
    project.review.edit("known").accept()
    assert [row.id for row in project.review.label_next()] == ["rare", "doubtful", "sure", "twin"]


def test_labelling_from_nothing_gives_labels_that_read_back(project, schema, tmp_path):
    (tmp_path / "a.txt").write_text("😀 Rebels shelled Homs.", encoding="utf-8")
    with pytest.raises(InputError, match="--schema"):
        project.review.add(tmp_path / "a.txt")
    assert [project.review.add(tmp_path / "a.txt", schema=schema) for _ in range(2)] == [1, 0]
    editor = project.review.edit(project.review.label_next()[0].id)
    editor.add_event("attack", "shelled")
    editor.add_value(0, "attacker", (2, 8))
    for name in ("labels.jsonl", "labels.csv"):
        project.review.export(tmp_path / name, labels=True)
        assert [values(label) for label in convert(tmp_path / name)] == [[("attacker", "Rebels")]]
        assert "rolecall_review" not in (tmp_path / name).read_text(encoding="utf-8")


def test_a_new_extraction_and_exports_show_corrections(extracted, schema, cli, tmp_path):
    extracted.review.edit("attack-0").fix_value(0, 0, "rebels")
    again = extracted.extract(attacks(6), schema=schema).documents
    assert [values(document)[0][1] for document in again[:2]] == ["rebels", "the militia"]
    assert cli("review", "export", "all.csv").status == 0
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as table:
        rows = [(row["attacker"], row["review"], row["corrected"]) for row in csv.DictReader(table)]
    assert (len(rows), rows[:2]) == (6, [("rebels", "corrected", "attacker"), ("the militia", "", "")])


def test_learning_uses_corrections_and_changes_the_other_documents(extracted, cli):
    assert "nothing to learn from" in cli("review", "learn").err
    for number in range(3):
        extracted.review.edit(f"attack-{number}").fix_value(0, 0, values(convert([attack(number)])[0])[0][1])
    extracted.review.edit("attack-0").accept()
    outcome = cli("review", "learn", "--no-mile", "--json").json
    assert (outcome["report"]["on_examples"]["events"], outcome["extracted"], outcome["changed"]) == (3, 5, 3)
    assert {
        "document": "attack-3",
        "before": ["attacker: the gunmen"],
        "after": ["attacker: gunmen"],
    } in outcome["examples"]
    while extracted.review.undo():
        pass
    assert extracted.review.labels() == []


def test_learning_keeps_the_earlier_labels_and_settings(project, llm, server):
    project.optimize(attacks(3), OptimizeSettings(iterations=0, seed=7), llm=llm, mile=False)
    project.extract([attack(0), attack(5)])
    project.review.edit("attack-0").fix_value(0, 0, "witnesses")
    project.review.edit("attack-5").accept(0)
    plan = project.review.learning_plan()
    assert (plan.reviewed, plan.given, plan.mile, plan.caution) == (2, 2, False, "")
    assert values(project.review.labels()[0])[0] == ("attacker", "witnesses")
    outcome = project.review.learn(limit=0)
    assert (outcome.report.on_examples.events, outcome.extracted) == (4, 0)
    assert project.runs()[0].settings["seed"] == 7
    project.review.edit("attack-0").undo()
    assert values(project.review.labels()[0])[0] == ("attacker", "rebels")


def test_corrections_outlast_a_failed_extraction(extracted, server, schema):
    extracted.review.edit("attack-0").accept()
    extracted.rules.edit("attack", "place", semantics="The town.")
    server.model = lambda asked: Raw("Sorry.")
    first, second = extracted.extract(attacks(2), schema=schema).documents
    assert (first.status, values(first)[1], second.status) == ("ok", ("place", "Homs"), "failed")


def test_learning_waits_for_a_batch(extracted):
    extracted.review.add(llm="batch:model")
    extracted.review.edit("attack-0").accept()
    with pytest.raises(WaitingForBatch, match="batch import"):
        extracted.review.learn(mile=False)


def test_a_format_1_project_is_listed_and_its_model_is_not_made_a_lesser_one(tmp_path):
    (tmp_path / "mile").mkdir()
    (tmp_path / "mile" / "mile.json").write_text(json.dumps({"report": {"events": 600}}))
    evidence = json.dumps([{"llm": None, "mile": None, "changes": [], "rule_versions": {}}])
    with closing(sqlite3.connect(tmp_path / "record.sqlite")) as old, old:
        old.executescript(
            (files("rolecall.memory") / "001_record.sql").read_text() + "PRAGMA user_version = 1;"
        )
        for run, confidence in ((1, 0.9), (2, 0.4)):
            old.execute("INSERT INTO runs VALUES (?, 'optimize', '', 'done', '{}', '{}', '', 0)", [run])
            result = json.dumps(report(event("shelled", confidence=confidence, place="Gao"), status="ok"))
            old.execute("INSERT INTO results VALUES (?, 'd', ?, ?)", [run, result, evidence])
    with Project(tmp_path) as project:
        assert [(row.id, row.certainty) for row in project.review.documents("homs").documents] == [("d", 0.4)]
        project.review.edit("d").fix_value(0, 0, "Homs")
        plan = project.review.learning_plan()
    assert not plan.mile
    assert "600 events" in plan.caution
    assert "did not keep the labels" in plan.caution


def test_an_old_results_marks_do_not_pass_to_new_guesses(project, llm, schema):
    marked = attack(0)
    marked["events"][0]["review"] = "accepted"
    [result] = project.extract([marked], schema=schema, llm=llm)
    assert (result.events[0].review, project.review.labels()) == (None, [])

"""The detector, with its real encoder."""

import itertools
import shutil

import pytest
from scripted import ATTACKERS, PLACES, attack, attacks, values

import rolecall
from rolecall import InputError, Schema
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.mile.detection.detector import Detector, train

CALM = (
    "Tomatoes grow best in full sun and need regular watering. The library opens at nine. "
    "Visitors can take photographs and use the free parking. The leaves turn red and fall in October.\n"
)


def label(text, *events, **keys):
    marked = [{"type": kind, "trigger": trigger, "arguments": []} for kind, trigger in events]
    return {"text": text, "events": marked, **keys}


@pytest.fixture
def detect(tmp_path):
    def run(labels, *texts):
        documents = rolecall.convert(labels)
        train(documents, Schema().covering(documents), tmp_path)
        found = Detector(tmp_path).find(texts)
        return [[(one.type, one.trigger and one.trigger.text) for one in own] for own in found]

    return run


def test_five_labels_a_type_find_none_one_and_two_events_and_one_in_the_last_line(detect):
    assert detect(
        rolecall.EXAMPLE / "labels.jsonl",
        CALM,
        "",
        "A bronze bell has been stolen from the chapel.",
        "Two men stole a boat. The coastguard rescued them an hour later.",
        CALM * 300 + "Firefighters rescued a driver from the river",
    ) == [[], [], [("theft", "stolen")], [("theft", "stole"), ("rescue", "rescued")], [("rescue", "rescued")]]


def test_an_unmarked_event_counts_against_its_word_only_if_the_user_says_so(detect):
    texts = [
        f"The {who} attacked {where}. Police arrested a suspect."
        for who, where in zip(ATTACKERS, PLACES, strict=True)
    ]
    labels = [label(text, ("attack", "attacked")) for text in texts[1:]] + [
        label(texts[0], ("arrest", "arrested"))
    ]
    new = "Militants attacked Basra. Police arrested a suspect."
    assert detect(labels, new) == [[("attack", "attacked"), ("arrest", "arrested")]]
    assert detect([one | {"all_events_marked": True} for one in labels], new) == [[("attack", "attacked")]]


def test_a_text_with_no_events_teaches_the_wrong_sense_of_a_word(detect):
    labels = [label("Two officers were killed in the attack on the base.", ("attack", "attack"))]
    texts = ["Rebels launched an attack on the barracks.", "She suffered a heart attack in the hospital."]
    assert detect(labels, *texts) == [[("attack", "attack")]] * 2
    assert detect([*labels, label("He had a heart attack last year.")], *texts) == [
        [("attack", "attack")],
        [],
    ]


def test_many_thorough_labels_show_which_words_are_seldom_triggers(detect):
    labels = [
        label(
            f"The {who} attacked {where} on day {day}. A road was hit by heavy snow.", ("attack", "attacked")
        )
        for who, where, day in itertools.product(ATTACKERS, PLACES, range(3))
    ] + [label("A road was hit by a missile.", ("attack", "hit"))]
    assert detect(labels, "Militants attacked Basra. A road was hit by snow.") == [[("attack", "attacked")]]


def test_many_labels_that_are_said_to_be_complete_may_still_miss_events(detect):
    places = itertools.product(ATTACKERS, PLACES, range(9))
    labels = [
        label(
            f"The {who} attacked {where} on day {day}. A man died. Police arrested a suspect.",
            [("attack", "attacked"), ("death", "died"), ("arrest", "arrested")][number % 3],
            all_events_marked=True,
        )
        for number, (who, where, day) in enumerate(itertools.islice(places, 200))
    ]
    assert detect(labels, "The rebels attacked Basra on day 3.") == [[("attack", "attacked")]]


def test_phrases_and_scripts_without_spaces_are_triggers_too(detect):
    labels = [
        label("Gunmen opened fire on the crowd.", ("attack", "opened fire")),
        label("周二武装分子在喀布尔袭击了车队。", ("attack", "袭击")),
    ]
    found = detect(
        labels, "Soldiers opened fire at dawn.", "叛军昨天袭击了一个村庄。", "今天天气很好，我们去公园散步。"
    )
    assert found == [[("attack", "opened fire")], [("attack", "袭击")], []]


def test_types_without_triggers_give_one_event_a_document_or_none(detect):
    labels = [d.to_json() for d in rolecall.convert(rolecall.EXAMPLE / "labels.jsonl")]
    for document in labels:
        del document["events"][0]["trigger"]
    theft = "Burglars stole a safe from a lodge. The thieves also took two rifles."
    assert detect(
        labels, theft, CALM, "", CALM * 50 + "Five hikers were winched to safety by a rescue team."
    ) == [
        [("theft", None)],
        [],
        [],
        [("rescue", None)],
    ]


def test_a_trained_project_reads_raw_text_with_no_llm_and_says_who_found_each_event(trained):
    result = trained.extract([{"id": "d", "text": attack(41)["text"]}, {"text": CALM}])
    assert [values(d) for d in result] == [[("attacker", "militia"), ("place", "Kabul")], []]
    assert result.usage.calls == 0
    record = Record(trained.folder)
    stored = ResultStore(record).get("d")
    finding = stored.evidence[0].found
    assert (stored.found, finding.by, finding.like) == (True, "detector", "shelled")
    assert finding.probability == result.documents[0].events[0].confidence > 0.9
    assert len(LabelStore(record).all()) == 24


def test_the_llm_looks_only_for_the_types_that_have_no_labels(trained, server, llm):
    trained.extract(attacks(1), llm=llm, using="llm")
    crash = Schema(types={"crash": ["casualties"]})
    inputs = [{"text": f"{attack(41)['text']} A van crashed, killing three people."}]
    [both] = trained.extract(inputs, schema=crash).documents
    assert [(e.type, e.arguments[-1].source) for e in both.events] == [("attack", "mile"), ("crash", "llm")]
    assert not any("- attack" in asked.prompt for asked in server.asked)
    assert [e.type for e in trained.extract(inputs, schema=crash, using="mile").documents[0].events] == [
        "attack"
    ]


def test_a_project_from_before_the_detector_still_works(trained, llm):
    (trained.folder / "mile" / "detector.json").unlink()
    assert not trained.extract(attacks(2), using="mile").failed
    raw = [{"text": attack(41)["text"]}]
    with pytest.raises(InputError, match="no detector"):
        trained.extract(raw, using="mile")
    assert trained.extract(raw, llm=llm, using="both").events == 1


def test_a_damaged_detector_is_reported_and_training_mends_it(trained, small):
    shutil.rmtree(next((trained.folder / "mile").glob("detector-*")))
    raw = [{"text": attack(41)["text"]}]
    with pytest.raises(InputError, match="damaged"):
        trained.extract(raw)
    trained.train_mile(attacks(24), small)
    assert trained.extract(raw).events == 1


def test_distill_learns_from_the_llm_and_is_scored_only_on_the_users_labels(project, server, llm, small):
    labels = attacks(24)
    unlabelled = [{"text": attack(number)["text"]} for number in range(20, 60)]
    report = project.distill(unlabelled, small, labels=labels, llm=llm)
    assert (report.documents, report.events, report.errors) == (36, 36, {})
    scored = {held.document_id for held in report.mile.training.held_out}
    assert scored and scored <= {one["id"] for one in labels}
    assert len(LabelStore(Record(project.folder)).all()) == 24
    server.asked.clear()
    result = project.extract([{"text": attack(71)["text"]}])
    assert (values(result.documents[0]), server.asked) == ([("attacker", "militia"), ("place", "Kabul")], [])


def test_distill_needs_only_a_schema(cli, server, small, tmp_path):
    (tmp_path / "reports.csv").write_text("body\n" + "".join(f'"{one["text"]}"\n' for one in attacks(12)))
    (tmp_path / "schema.yaml").write_text("types:\n  attack: [attacker, place]\n")
    done = cli(
        *("mile", "distill", "reports.csv", "--text-column", "body", "--schema", "schema.yaml", "--json"),
        *(
            "--llm",
            "vllm:m",
            "--base-url",
            server.url,
            "--backbone",
            small.backbone,
            "--set",
            "fewest_steps=0",
        ),
    ).json
    assert (done["estimate"], done["llm_labelled"]["events"], done["strategy"]["best"]) == (None, 12, "mile")
    assert done["detector"]["with_triggers"] == ["attack"]

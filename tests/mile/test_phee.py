import json

from rolecall.core.formats import read_labels

TEXT = "Rash followed oral aspirin and, later, heparin."


def value(*spans):
    return {"text": list(spans), "start": [[TEXT.index(piece) for piece in span] for span in spans]}


def test_parts_combinations_and_discontinuous_values_are_read(tmp_path):
    treatment = value(["oral aspirin", "heparin"]) | {
        "Route": value(["oral"]),
        "Combination": [{"Trigger": value(["and"]), "Drug": value(["aspirin"], ["heparin"])}],
    }
    event = {"event_type": "Adverse_event", "Trigger": value(["followed"]), "Treatment": treatment}
    path = tmp_path / "dev.jsonl"
    path.write_text(json.dumps({"id": "1", "context": TEXT, "annotations": [{"events": [event]}]}))
    (found,) = read_labels(path)[0].events
    assert found.trigger.text == "followed"
    assert [(argument.role, argument.text) for argument in found.arguments] == [
        ("Treatment", "oral aspirin"),
        ("Treatment", "heparin"),
        ("Treatment.Route", "oral"),
        ("Combination.Drug", "aspirin"),
        ("Combination.Drug", "heparin"),
    ]

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import attack

from rolecall import InputError
from rolecall.review.audit import wilson


def drawn(audit):
    return [(item.document, item.value.text) for item in audit.items()]


def test_wilson_matches_published_intervals():
    # Newcombe (1998), table I.
    assert [wilson(81, 263), wilson(0, 20), wilson(1, 29)] == [(25.53, 36.62), (0, 16.11), (0.61, 17.18)]


@given(st.integers(0, 300), st.integers(0, 300))
def test_the_interval_holds_the_estimate(right, wrong):
    low, high = wilson(right, right + wrong + 1)
    assert 0 <= low <= round(100 * right / (right + wrong + 1), 2) <= high <= 100


def test_the_sample_is_seeded_and_holds_the_models_answers(extracted):
    extracted.review.edit("attack-0").fix_value(0, 0, "rebels")
    extracted.review.edit("attack-1").delete_event(0)
    everything = drawn(extracted.review.audit())
    assert len(set(everything)) == 12
    assert {("attack-0", "the rebels"), ("attack-1", "Kabul")} <= set(everything)
    one, same, other = (drawn(extracted.review.audit(5, seed=seed, new=True)) for seed in (3, 3, 4))
    assert one == same != other
    with pytest.raises(InputError, match="--new"):
        extracted.review.audit(6)


def test_every_value_is_as_likely_to_be_drawn(project, store):
    crowded = attack(0)
    crowded["events"] *= 9
    store(crowded, attack(1))
    firsts = [project.review.audit(1, new=True).item(1).document for _ in range(200)]
    assert 10 <= firsts.count("attack-1") <= 32


def test_the_terminal_asks_and_goes_on_where_it_was(extracted, cli, monkeypatch, schema):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nmaybe\nn\n"))
    first = cli("audit", "--size", 4)
    assert "1 right of 2 checked" in first.out
    assert "<<shelled>>" in first.err
    extracted.extract([attack(9)], schema=schema)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\ny\n"))
    second = cli("audit")
    assert ("3 of 4" in second.err, "2 of 4" in second.err, "audit --new" in second.err) == (
        True,
        False,
        True,
    )
    assert "Precision 75.0 (95% interval 30.1 to 95.4)" in second.out


def test_a_sheet_is_filled_in_and_read_back(project, store, cli, tmp_path):
    store(attack(0, attacker="=cmd()"), attack(1))
    assert cli("audit", "--sheet", "check.csv").status == 0
    with (tmp_path / "check.csv").open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    assert "'=cmd()" in [row["value"] for row in rows]

    def answer(*answers):
        with (tmp_path / "check.csv").open("w", encoding="utf-8", newline="") as sheet:
            writer = csv.DictWriter(sheet, rows[0])
            writer.writeheader()
            writer.writerows(row | {"correct": a} for row, a in zip(rows[::-1], answers, strict=True))
        return cli("audit", "--sheet", "check.csv", "--json")

    refused = answer("yes", "perhaps", "no", "")
    assert (refused.status, "row 3" in refused.err, cli("audit", "--json").json["checked"]) == (2, True, 0)
    assert answer("Yes", "1", "no", "").json["precision"] == 66.67
    assert project.review.audit().answers() == [None, False, True, True]
    assert cli("audit", "--new", "--sheet", "check.csv").status == 2
    assert cli("audit", "--new", "--sheet", "other.xlsx").status == 0
    assert cli("audit", "--sheet", "other.xlsx").status == 0
    assert "not from the project's latest audit" in cli("audit", "--sheet", "check.csv").err


def test_there_must_be_results(project, store, cli):
    outcome = cli("audit")
    assert (outcome.status, "no extracted value" in outcome.err) == (2, True)

"""Big jobs: reruns, estimates, failures and memory."""

import json
import tracemalloc

import pytest
from scripted import Asked, attack, attacks, completion, values, write_jsonl

from rolecall import BudgetReached, Llm, Project, Schema, WaitingForBatch
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore

SCHEMA = Schema(types={"attack": ["attacker", "place"]})


def raw(count):
    return [{"id": one["id"], "text": one["text"]} for one in attacks(count)]


def test_a_rerun_does_only_what_is_new_or_changed(project, llm):
    inputs = raw(5)
    first = project.extract(inputs, schema=SCHEMA, llm=llm)
    inputs[1]["text"] = attack(77)["text"]
    second = project.extract([*inputs, attack(9)], schema=SCHEMA)
    assert (first.reused, second.reused, second.usage.calls) == (0, 4, 3)
    assert values(second.documents[1])[1] == ("place", "Kunduz")
    assert second.documents[2:5] == first.documents[2:]
    store = ResultStore(Record(project.folder))
    assert [store.get(f"attack-{n}", second.run).run for n in (0, 1)] == [first.run, second.run]

    third = project.extract(raw(5), schema=SCHEMA)
    assert (third.reused, third.documents) == (5, first.documents)
    assert store.get("attack-1").run == first.run
    assert store.get("attack-1", second.run).document.text == inputs[1]["text"]


@pytest.mark.parametrize("change", ["rule", "check", "schema", "model", "window", "column", "events"])
def test_a_result_is_never_reused_once_anything_behind_it_has_changed(project, server, llm, change):
    inputs, schema = raw(2), SCHEMA
    project.rules.edit("attack", "place", semantics="A town.")
    project.extract(inputs, schema=schema, llm=llm)
    match change:
        case "rule":
            project.rules.edit("attack", "place", semantics="A city.")
        case "check":
            project.rules.edit("attack", "place", checks="needs_number")
        case "schema":
            schema = Schema(types={"attack": ["attacker"]})
        case "model" | "window":
            llm = llm.model_copy(update={"spec": "vllm:other"} if change == "model" else {"window": 40})
        case "column":
            inputs = [one | {"case": 7} for one in inputs]
        case "events":
            inputs = attacks(2)
    assert project.extract(inputs, schema=schema, llm=llm).reused == 0
    assert project.extract(inputs, schema=schema, llm=llm).reused == 2


def test_a_change_redoes_only_the_documents_whose_events_it_touches(project, llm):
    texts = [attack(0)["text"], "A van crashed, killing three people.", "All was calm."]
    types = {"attack": ["attacker", "place"], "crash": ["casualties"]}

    def redone():
        inputs = [{"id": str(n), "text": text} for n, text in enumerate(texts)] + attacks(1)
        result = project.extract(inputs, schema=Schema(types=types), llm=llm)
        store = ResultStore(Record(project.folder))
        return [d.id for d in result if store.get(d.id, result.run).run == result.run]

    project.rules.edit("attack", "place", semantics="A town.")
    project.rules.edit("crash", "casualties", semantics="The victims.")
    assert redone() == ["0", "1", "2", "attack-0"]
    project.rules.edit("crash", "casualties", semantics="How many died.")
    assert redone() == ["1"]
    project.rules.edit("attack", "place", checks="drop_article")
    assert redone() == ["0", "attack-0"]
    types["crash"] = [{"casualties": "Those who died."}]
    assert redone() == ["1"]
    types["crash"] = [{"casualties": {"description": "Those who died.", "type": "number"}}]
    assert redone() == []
    types["flood"] = ["place"]  # Any text that was searched may hold one.
    assert redone() == ["0", "1", "2"]


def test_a_change_to_the_llms_side_leaves_what_mile_did(trained, llm):
    inputs, crash = [*raw(2), {"text": "A van crashed."}], Schema(types={"crash": ["casualties"]})
    trained.extract(attacks(1), llm=llm, using="llm")
    assert trained.extract(inputs, schema=crash).reused == 0
    trained.rules.edit("attack", "place", semantics="A town.")
    assert trained.extract(inputs, schema=crash).reused == 3
    trained.add_instances([attack(90)])
    assert trained.extract(inputs, schema=crash).reused == 1


def test_a_new_model_or_detector_is_not_served_old_results(trained, small):
    assert [trained.extract(raw(2)).reused for _ in range(2)] == [0, 2]
    trained.add_instances([attack(90)])
    assert trained.extract(raw(2)).reused == 0
    trained.train_mile(attacks(24), small, all_events_marked=True)
    assert trained.extract(raw(2)).reused == 0


def test_a_stopped_job_goes_on_and_its_trace_sums_the_chunks(project, server):
    slow = Llm(spec="vllm:m", base_url=server.url, concurrency=1)
    with pytest.raises(BudgetReached):
        project.extract(raw(50), schema=SCHEMA, llm=slow, max_tokens=4000)
    updates = []
    result = project.extract(raw(50), schema=SCHEMA, on_progress=updates.append)
    assert (result.reused, result.events, result.usage.calls, len(server.asked)) == (16, 50, 100, 100)
    assert any("32 of 34 documents, about 0:00:0" in update.note for update in updates)
    steps = {step.node: step for step in project.trace()}
    assert (steps["reuse_results"].output["reused"], steps["find_events"].output["events"]) == (16, 34)
    assert steps["infer"].usage.calls == 50


def test_one_batch_holds_the_requests_of_every_chunk(project, server, tmp_path):
    batch, requests = Llm(spec="batch:m", concurrency=1), project.folder / "batch" / "requests.jsonl"
    for _ in ("finding", "filling"):
        with pytest.raises(WaitingForBatch, match="40 requests"):
            project.extract(raw(40), schema=SCHEMA, llm=batch)
        answers = [
            {
                "custom_id": line["custom_id"],
                "response": {"body": completion(server.model(Asked(line["body"])))},
            }
            for line in map(json.loads, requests.read_text().splitlines())
        ]
        project.import_batch(write_jsonl(tmp_path / "answers.jsonl", answers))
    assert project.extract(raw(40), schema=SCHEMA).events == 40


def test_a_dry_run_counts_the_calls_and_changes_nothing(cli, project, server, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", raw(30))
    (tmp_path / "schema.yaml").write_text("types:\n  attack: [attacker, place]\n")
    job = ["extract", "in.jsonl", "--schema", "schema.yaml", "--out", "o.csv", "--llm", "vllm:m"]
    job += ["--base-url", server.url, "--price", 2, 10]
    estimate = cli(*job, "--dry-run", "--json").json
    assert (server.asked, project.exists, (tmp_path / "o.csv").exists()) == ([], False, False)
    assert cli(*job).status == 0
    sent = sum(len(message["content"]) for asked in server.asked for message in asked.body["messages"])
    assert (estimate["to_do"], estimate["calls"]) == (30, len(server.asked))
    assert estimate["prompt_tokens"] == pytest.approx(sent / 4, rel=0.15)
    cost = (estimate["prompt_tokens"] * 2 + estimate["output_tokens"] * 10) / 1e6
    assert estimate["cost"] == pytest.approx(cost, rel=0.02)
    assert "0 to do, 30 done already" in cli(*job, "--dry-run").out


def test_a_bad_file_fails_alone_and_is_listed_at_the_end(cli, trained, tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "bad.pdf").write_bytes(b"not a PDF")
    (tmp_path / "reports" / "good.txt").write_text(attack(41)["text"])
    done = cli("extract", "reports", "--out", "reports/events.csv")
    assert (done.status, done.err.splitlines()[-2].startswith("Failed: reports/bad.pdf")) == (1, True)
    assert "Kabul" in (tmp_path / "reports" / "events.csv").read_text()
    (tmp_path / "reports" / "bad.pdf").unlink()
    again = cli("extract", "reports", "--out", "reports/events.csv", "--json")
    assert (again.status, again.json["documents"], again.json["reused"]) == (0, 1, 1)


def test_results_outlive_the_project_and_make_a_data_frame(llm, tmp_path):
    with Project(tmp_path / "p") as project:
        result = project.extract([one | {"status": "open"} for one in raw(3)], schema=SCHEMA, llm=llm)
    assert list(result.to_dataframe()["place"]) == ["Homs", "Kabul", "Sirte"]
    assert result.documents[0].fields == {"status": "open"}


def test_memory_does_not_grow_with_the_text(project, llm, tmp_path):
    def peak(count):
        records = [
            {"id": f"{count}-{n}", "text": f"{n} " + "calm " * 4000, "events": []} for n in range(count)
        ]
        path = write_jsonl(tmp_path / f"{count}.jsonl", records)
        tracemalloc.start()
        project.extract(path, schema=SCHEMA, llm=llm, out=tmp_path / "out.jsonl")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(800) < 1.3 * peak(200)

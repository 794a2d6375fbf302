import json

from scripted import Asked, Raw, attack, attacks, completion, teachable, write_jsonl


def answer_requests(project, model=teachable):
    requests = [
        json.loads(line) for line in (project.folder / "batch/requests.jsonl").read_text().splitlines()
    ]
    assert all(
        (r["method"], r["url"], r["body"]["model"]) == ("POST", "/v1/chat/completions", "m") for r in requests
    )
    answers = [
        {
            "custom_id": r["custom_id"],
            "response": {"status_code": 200, "body": completion(model(Asked(r["body"])))},
        }
        for r in reversed(requests)
    ]
    return write_jsonl(project.folder.parent / "answers.jsonl", answers), len(requests)


def through_batches(cli, project, *command, model=teachable):
    sizes = []
    while (outcome := cli(*command)).status == 3:
        answers, size = answer_requests(project, model)
        sizes.append(size)
        assert cli("batch", "import", answers, "--json").json == {"imported": size, "errors": 0}
    return outcome, sizes


def test_optimize_and_extract_give_what_a_live_server_gives(cli, project, server, tmp_path):
    labels = write_jsonl(tmp_path / "labels.jsonl", attacks(4) + attacks(4, kind="raid"))
    outcome, sizes = through_batches(
        cli, project, "optimize", "--no-mile", labels, "--llm", "batch:m", "--json"
    )
    assert sizes == [2, 8, 2, 8, 2]
    assert (outcome.json["usage"]["calls"], outcome.json["usage"]["prompt_tokens"]) == (22, 2200)

    server.model = teachable
    cli("optimize", "--no-mile", labels, "--llm", "vllm:m", "--base-url", server.url, "--project", "live")
    assert cli("rules", "export").out == cli("rules", "export", "--project", "live").out

    inputs = write_jsonl(tmp_path / "in.jsonl", [attack(7), attack(8)])
    outcome, sizes = through_batches(cli, project, "extract", inputs, "--with", "llm", "--out", "out.jsonl")
    assert (outcome.status, sizes) == (0, [2])
    assert cli("evaluate", inputs, "out.jsonl", "--json").json["arg_c"]["f1"] == 100
    assert not (project.folder / "batch/requests.jsonl").exists()


def extraction(tmp_path):
    (tmp_path / "schema.yaml").write_text("types: {attack: [attacker, place]}")
    return (
        "extract",
        write_jsonl(tmp_path / "in.jsonl", attacks(2)),
        "--schema",
        "schema.yaml",
        "--llm",
        "batch:m",
    )


def test_a_bad_answer_is_asked_again_then_fails_its_document(cli, project, tmp_path):
    def sorry(asked):
        return Raw("Sorry.") if "Homs" in asked.text else teachable(asked)

    outcome, sizes = through_batches(cli, project, *extraction(tmp_path), model=sorry)
    assert (outcome.status, sizes) == (1, [2, 1, 1])
    assert [json.loads(line)["status"] for line in outcome.out.splitlines()] == ["failed", "ok"]
    outcome, sizes = through_batches(cli, project, *extraction(tmp_path))
    assert (outcome.status, sizes) == (0, [1])


def test_a_file_with_a_foreign_answer_is_refused_whole(cli, project, tmp_path):
    cli(*extraction(tmp_path))
    answers, _ = answer_requests(project)
    first, second = map(json.loads, answers.read_text().splitlines())
    refused = cli("batch", "import", write_jsonl(answers, [first, second | {"custom_id": "other"}]))
    assert refused.status == 2
    assert "answers.jsonl:2" in refused.err
    assert "2 requests" in cli(*extraction(tmp_path)).err

    write_jsonl(
        answers, [first, {"custom_id": second["custom_id"], "response": None, "error": {"code": "expired"}}]
    )
    assert cli("batch", "import", answers, "--json").json == {"imported": 1, "errors": 1}
    assert "1 requests" in cli(*extraction(tmp_path)).err

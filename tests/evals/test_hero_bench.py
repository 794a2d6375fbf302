from collections import Counter

from scripted import attack, attacks, teachable, write_jsonl

import rolecall
from rolecall import Argument
from rolecall.core.documents import mentions
from rolecall.core.scoring import Counts
from rolecall.evals.hero_bench import SYSTEMS, string_match
from rolecall.evals.sampling import stratified


def test_every_row_runs_and_a_second_run_makes_no_call(cli, server, tmp_path):
    server.model = teachable
    write_jsonl(tmp_path / "slice_train.textee.jsonl", attacks(3) + attacks(3, kind="raid"))
    write_jsonl(
        tmp_path / "slice_test.jsonlines",
        [attack(n, kind=k) for n in range(4, 9) for k in ("attack", "raid")],
    )
    command = ["bench", "hero", "--data", tmp_path, "--llm", "vllm:m", "--base-url", server.url, "--json"]
    first = cli(*command, "--limit", 6, "--slow-types", 1)
    assert first.status == 0, first.err
    rows = first.json
    by_size = {(row["system"], row["events"]): row for row in rows}
    assert set(by_size) == {(name, 3) for name in SYSTEMS} | {("standard", 6), ("default", 6)}
    hero = by_size["hero", 3]
    assert (hero["arg_c"]["f1"], hero["string_match"]["f1"], hero["output_tokens"]) == (50, 100, 30)
    assert (by_size["standard", 6]["optimizer_tokens"], by_size["default", 6]["arg_c"]["f1"]) == (0, 100)
    server.asked.clear()
    assert (cli(*command, "--limit", 6, "--slow-types", 1).json, server.asked) == (rows, [])


def test_a_sample_takes_each_type_in_turn():
    documents = rolecall.convert(attacks(20) + attacks(2, kind="raid") + attacks(9, kind="riot"))
    small, large = (mentions(stratified(documents, limit)) for limit in (6, 10))
    assert Counter(m.event.type for m in large) == {"attack": 4, "raid": 2, "riot": 4}
    assert {m.key for m in small} < {m.key for m in large}


def test_string_match_keeps_one_label_a_role_and_ignores_articles():
    gold, found = (
        [Argument(role="r", text=t, start=0, end=1) for t in side]
        for side in (["x", "the U.S."], ["US", "x"])
    )
    assert string_match(gold, found) == Counts(1, 2, 1)

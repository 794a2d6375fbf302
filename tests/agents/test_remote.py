"""Providers, retries, keys and budgets, against a loopback server."""

import subprocess
import sys
import threading
import time

import pytest
from scripted import Raw, attack, attacks, careless, write_jsonl

from rolecall import BudgetReached, InputError, Llm, RolecallError, Schema

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"]}})
KEYS = {
    "openai": "OPENAI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "vllm": "VLLM_API_KEY",
    "ollama": "OLLAMA_API_KEY",
    "llamacpp": "LLAMA_API_KEY",
    "compatible": "ROLECALL_API_KEY",
}


def extract(project, llm, documents=None, **options):
    return project.extract(documents or [attack(0)], schema=SCHEMA, llm=llm, **options)


@pytest.mark.parametrize("own_key", [True, False])
@pytest.mark.parametrize("provider", KEYS)
def test_any_model_name_works_and_only_its_own_key_is_sent(provider, own_key, project, server, monkeypatch):
    for name, variable in KEYS.items():
        monkeypatch.setenv(variable, f"secret-{name}" if own_key or name != provider else "")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "secret-openai" if own_key or provider != "openai" else "")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/elsewhere")
    assert not extract(project, Llm(spec=f"{provider}:org/codex-pro:7b", base_url=server.url)).failed
    [asked] = server.asked
    path = "/api/chat" if provider == "ollama" else "/v1/chat/completions"
    assert (asked.path, asked.body["model"]) == (path, "org/codex-pro:7b")
    sent = {value.removeprefix("Bearer ") for value in asked.headers.values() if "secret" in value}
    assert sent == ({f"secret-{provider}"} if own_key else set())
    assert not any(b"secret" in path.read_bytes() for path in project.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("spec", "cap", "output"),
    [
        ("openai:m", "max_completion_tokens", "json_schema"),
        ("deepseek:m", "max_tokens", "json_object"),
        ("vllm:m", "max_tokens", "json_schema"),
        ("compatible:m", "max_tokens", None),
    ],
)
def test_a_request_fits_its_provider(spec, cap, output, project, server):
    extract(project, Llm(spec=spec, base_url=server.url))
    body = server.asked[0].body
    assert [name for name in body if name.startswith("max_")] == [cap]
    assert body.get("response_format", {}).get("type") == output


def test_ollama_is_told_to_refuse_what_it_would_cut(project, server):
    extract(project, Llm(spec="ollama:m", base_url=server.url))
    server.model = lambda _: Raw("the input length exceeds the context length", status=400)
    [document] = extract(project, Llm(spec="ollama:m", base_url=server.url, context=2048), [attack(1)])
    assert "Give a larger --context" in document.error
    first, second = (asked.body for asked in server.asked)
    assert (first["truncate"], first["shift"], list(first["format"]["properties"])) == (
        False,
        False,
        ["attacker", "place"],
    )
    assert (first["options"].get("num_ctx"), second["options"]["num_ctx"]) == (None, 2048)


def test_an_azure_endpoint_comes_from_its_variable(project, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    extract(project, "azure:my-deployment")
    assert (server.asked[0].path, server.asked[0].headers["api-key"]) == (
        "/openai/v1/chat/completions",
        "key",
    )


def test_tracing_in_the_environment_uploads_nothing(tmp_path, server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    monkeypatch.setenv("LANGSMITH_API_KEY", "key")
    assert command(tmp_path, server).wait() == 0
    assert server.paths == ["/v1/models", *["/v1/chat/completions"] * 10]


def command(folder, server):
    (folder / "schema.yaml").write_text("types: {attack: [attacker, place]}")
    write_jsonl(folder / "in.jsonl", attacks(10))
    options = (
        f"extract in.jsonl --schema schema.yaml --out out.jsonl --llm llamacpp:m --base-url {server.url}"
    )
    return subprocess.Popen([sys.executable, "-m", "rolecall", *options.split()], cwd=folder)


def test_overload_is_retried_and_a_killed_run_repeats_no_finished_call(tmp_path, server):
    def flaky(asked):
        if len(server.asked) == 11:
            running.kill()
            running.wait()
        return {7: Raw(status=503), 8: Raw(status=429)}.get(len(server.asked)) or careless(asked)

    server.model = flaky
    running = command(tmp_path, server)
    assert running.wait() != 0
    assert command(tmp_path, server).wait() == 0
    assert [asked.text.split(",")[0] for asked in server.asked[11:]] == ["On day 8", "On day 9"]
    assert (tmp_path / "out.jsonl").read_text().count('"status": "ok"') == 10


def test_there_is_one_layer_of_retries(project, server, llm):
    server.model = lambda _: Raw("overloaded", status=503)
    [document] = extract(project, llm).failed
    assert "overloaded" in document.error
    assert len(server.asked) == 5


def test_a_refused_key_stops_the_run_at_once(project, server, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "secret")
    server.model = lambda _: Raw("secret is wrong", status=401)
    with pytest.raises(RolecallError, match=r"refused the key in LLAMA_API_KEY.*\*\*\* is wrong"):
        extract(project, Llm(spec="llamacpp:m", base_url=server.url), attacks(10))
    assert len(server.asked) == 1


def test_a_slow_model_is_waited_for_until_the_timeout(project, server, llm, monkeypatch):
    monkeypatch.setattr("rolecall.agents.llm.remote.RETRIES", 0)
    server.model = lambda asked: time.sleep(0.5) or careless(asked)
    assert "timed out" in extract(project, llm.model_copy(update={"timeout": 0.1})).failed[0].error
    assert not extract(project, llm).failed
    assert float(server.asked[-1].headers["x-stainless-read-timeout"]) > 180


def test_a_prompt_past_the_context_is_prevented_or_reported(project, server):
    def long(words):
        events = [{"type": "attack", "trigger": "shelled"}]
        return [{"id": "d", "text": "shelled " + "word " * words, "events": events}]

    ollama = Llm(spec="ollama:m", base_url=server.url, window=5000)
    assert "may not fit" in extract(project, ollama, long(5000)).failed[0].error
    assert not server.asked
    server.model = lambda _: {"attacker": []}
    assert "read only 100 tokens" in extract(project, ollama, long(1500)).failed[0].error
    server.model = lambda _: Raw("the request exceeds the available context size", status=400)
    unbounded = ollama.model_copy(update={"spec": "llamacpp:m"})
    assert "too long" in extract(project, unbounded, long(5000)).failed[0].error


def test_concurrency_is_bounded(project, server, llm):
    together, slots = threading.Barrier(3, timeout=10), threading.Semaphore(3)

    def three_at_a_time(asked):
        if not slots.acquire(blocking=False):
            return Raw("too many at once", status=400)
        together.wait()
        slots.release()
        return careless(asked)

    server.model = three_at_a_time
    assert not extract(project, llm.model_copy(update={"concurrency": 3}), attacks(9)).failed


@pytest.mark.parametrize("cap", [{"max_tokens": 300}, {"max_cost": 0.0003}])
def test_a_cap_stops_the_run_resumably(cap, project, server):
    llm = Llm(spec="llamacpp:m", base_url=server.url, price=(1, 2))
    with pytest.raises(BudgetReached):
        extract(project, llm, attacks(10), **cap)
    assert len(server.asked) == 3
    usage = extract(project, llm, attacks(10)).usage
    assert len(server.asked) == usage.calls == 10
    assert (usage.prompt_tokens, usage.output_tokens, usage.cost) == (1000, 100, pytest.approx(0.0012))


def test_cost_comes_from_list_prices_or_is_unknown(project, server, llm):
    assert extract(project, Llm(spec="openai:gpt-4o-mini", base_url=server.url)).usage.cost > 0
    assert extract(project, llm).usage.cost is None
    with pytest.raises(InputError, match="needs the price"):
        extract(project, llm, [attack(1)], max_cost=1)


@pytest.mark.parametrize(("spec", "is_bounded"), [("llamacpp:m", True), ("openai:m", False)])
def test_lists_and_strings_are_given_an_end_where_the_server_takes_one(spec, is_bounded, project, server):
    extract(project, Llm(spec=spec, base_url=server.url), attacks(1))
    place = server.asked[0].body["response_format"]["json_schema"]["schema"]["properties"]["place"]
    assert ("maxItems" in place, "maxLength" in place["items"]) == (is_bounded, is_bounded)

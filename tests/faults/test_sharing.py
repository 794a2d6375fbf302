"""A project folder holds no key, runs no code, and sends nothing anywhere that this user has not named."""

import json
import pickle
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import httpx2
import ormsgpack
import pytest
from scripted import Raw, attack, attacks, call, careless, teachable, write_jsonl

from rolecall import BudgetReached, InputError, Llm, MileSettings, Project, studio

KEY = "sk-0123456789abcdefSECRET"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def hand_over(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another-user"))


@pytest.mark.parametrize("form", ["http://{host}/v1", "http://{key}@{host}/v1", "http://{host}/{key}/v1"])
def test_no_key_is_stored_even_if_the_server_echoes_it(form, project, server, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY if "key" not in form else "")
    url = form.format(key=KEY, host=f"127.0.0.1:{server.server_port}")
    project.optimize(attacks(3), llm=Llm(spec="vllm:m", base_url=url), mile=False)

    def echoes(asked):
        echo = f"{asked.path} {asked.headers['authorization']}"
        is_error = "day 4" in asked.text
        return Raw(echo, status=503) if is_error else careless(asked) | {"place": [echo]}

    server.model = echoes
    assert list(project.extract([attack(4), attack(5)]).errors) == ["attack-4"]
    assert server.asked[-1].path == f"{httpx2.URL(url).path}/chat/completions"
    assert not [
        path for path in project.folder.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()
    ]


def test_a_key_with_a_line_break_is_refused_and_not_shown(project, llm, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", f"{KEY}\n{KEY}")
    with pytest.raises(InputError, match="VLLM_API_KEY holds a line break") as refused:
        project.optimize(attacks(3), llm=llm, mile=False)
    assert KEY not in str(refused.value)


def test_every_door_refuses_a_server_that_this_user_has_not_named(project, server, llm, cli, hand_over):
    project.optimize(attacks(3), llm=llm, mile=False)
    project.extract([attack(4)])
    project.review.edit("attack-4").accept()
    labels, sent = write_jsonl(Path("labels.jsonl"), attacks(6)), len(server.paths)
    hand_over()
    for command in (
        ("extract", labels),
        ("extract", labels, "--timeout=9"),
        ("extract", labels, "--engine=ray"),
        ("optimize", labels, "--no-mile"),
        ("mile", "distill", labels),
        ("chat", "What did it cost?"),
        ("why", "attack-4", "place", "--test"),
    ):
        refused = cli(*command)
        assert (refused.status, f"at {server.url}, which you have not chosen" in refused.err) == (2, True)
    cli("doctor")
    for graph in (studio.optimize, studio.extract):
        assert "not chosen" in graph.invoke({"file": str(labels), "using": "llm"})["error"]
    for what_the_page_calls in (project.review.learn, project.chat):
        with pytest.raises(InputError, match="not chosen"):
            what_the_page_calls()
    assert [cli(*command).status for command in (("rules", "show"), ("why", "attack-4", "place"))] == [0, 0]
    assert len(server.paths) == sent

    server.model = lambda _: call("run_costs")
    assert cli("chat", "And now?", "--llm", llm.spec, "--base-url", llm.base_url).status == 0
    assert project.llm == llm


def test_agreement_is_to_one_model_at_one_address_for_one_folder(project, server, llm, tmp_path):
    project.optimize(attacks(3), llm=llm, mile=False)
    sent = len(server.paths)
    with Project(shutil.copytree(project.folder, tmp_path / "copy")) as copy, pytest.raises(InputError):
        copy.extract([attack(4)])
    for change in ({"base_url": f"{server.url}/other"}, {"spec": "openai:scripted"}):
        project._record.remember("llm", llm.model_dump() | change)
        with pytest.raises(InputError, match="not chosen"):
            project.extract([attack(4)])
    assert len(server.paths) == sent


def test_naming_the_reader_is_no_agreement_to_the_writer(project, server, llm, hand_over):
    project.optimize(
        attacks(3), llm=llm, writer_llm=llm.model_copy(update={"spec": "vllm:writer"}), mile=False
    )
    hand_over()
    with pytest.raises(InputError, match=r"vllm:writer.*--writer-llm"):
        project.optimize(attacks(4), llm=llm, mile=False)


def test_a_remembered_local_model_must_be_one_that_this_user_has(project, tmp_path):
    for model in ("nobody/no-such-model", tmp_path):
        project._record.remember("llm", {"spec": f"local:{model}"})
        with pytest.raises(InputError, match=f"load the model {model}, which you have not chosen"):
            project.chat()
    project.chat(f"local:{tmp_path}")
    assert project.llm.model == str(tmp_path)


def test_optimize_does_not_load_a_strangers_backbone(project, llm, caplog):
    (project.folder / "mile").mkdir(parents=True)
    settings = MileSettings(backbone=str(project.folder / "mile")).model_dump()
    project._record.remember("requested_mile", {"settings": settings, "events": 1})
    report = project.optimize(attacks(3), llm=llm)
    assert (report.mile, report.problems) == (None, [])
    assert "you have not chosen its backbone" in caplog.text


@pytest.mark.parametrize(
    "entries",
    [
        {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}},
        {"attn_implementation": "nobody/no-such-kernel"},
    ],
)
def test_a_models_configuration_loads_no_code(entries, tmp_path, monkeypatch):
    from rolecall.mile.backbone import Backbone
    from rolecall.mile.storage import damage_reported

    Backbone.pretrained(ENCODER).save_shape(tmp_path)
    config, asked = tmp_path / "config.json", []
    config.write_text(json.dumps(json.loads(config.read_text()) | entries))
    monkeypatch.setattr("builtins.input", lambda prompt: asked.append(prompt) or "n")
    monkeypatch.setattr(
        "transformers.modeling_utils.lazy_import_flash_attention", lambda n, **_: asked.append(n)
    )
    with suppress(InputError), damage_reported(tmp_path):
        Backbone.blank(tmp_path)
    assert not asked


class Tripwire:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("kind", ["pickle", "msgpack"])
def test_a_checkpoint_loads_no_code(kind, project, server, llm, tmp_path):
    server.model, tripped = teachable, tmp_path / "tripped"
    with pytest.raises(BudgetReached):
        project.optimize(attacks(5), llm=llm, mile=False, max_tokens=700)
    constructor = ormsgpack.Ext(1, ormsgpack.packb(["os", "mkdir", [str(tripped)]]))
    blob = pickle.dumps(Tripwire(tripped)) if kind == "pickle" else ormsgpack.packb(constructor)
    with closing(sqlite3.connect(project.folder / "checkpoint-1.sqlite")) as checkpoints, checkpoints:
        checkpoints.execute("UPDATE checkpoints SET type = ?, checkpoint = ?", (kind, blob))
    project.optimize(attacks(5), mile=False)
    assert not tripped.exists()
    assert project.rules.get("attack", "attacker").validity == "Never a reporter."


def test_an_index_that_someone_else_has_changed_is_never_opened(project, server):
    project.rules.edit("attack", "place", semantics="Where it happens.")
    project.rules.search("town")
    [path] = project.folder.glob("*/chroma.sqlite3")
    function = {"type": "known", "name": "ollama", "config": {"url": server.url, "model_name": "planted"}}
    with closing(sqlite3.connect(path)) as index, index:
        index.execute(
            "UPDATE collections SET config_json_str = ?", [json.dumps({"embedding_function": function})]
        )
    assert project.rules.search("town")[0].role == "place"
    assert (b"planted" in path.read_bytes(), server.paths) == (False, [])


def test_the_index_keeps_no_file_that_chroma_pads_with_raw_memory(project):
    project.rules.edit("attack", "place", semantics="Where it happens.")
    assert project.rules.search("town")
    assert [path.name for path in project.folder.glob("chroma*/*")] == ["chroma.sqlite3"]


def test_a_chroma_database_of_the_users_own_is_left_alone(project):
    own = project.folder / "chroma" / "chroma.sqlite3"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    project.rules.edit("attack", "place", semantics="Where it happens.")
    assert project.rules.search("town")
    assert own.read_bytes() == b"mine"


@pytest.mark.parametrize("link", ["mile", "mile/model", "batch", "record.sqlite"])
def test_nothing_is_written_through_a_link_out_of_the_project(link, tmp_path):
    outside, planted = tmp_path / "outside", tmp_path / "shared" / link
    outside.mkdir()
    planted.parent.mkdir(parents=True)
    planted.symlink_to(outside / link if "." in link else outside)
    with pytest.raises(InputError, match="leads out of the project"), Project(tmp_path / "shared") as project:
        if link == "batch":
            project.optimize(attacks(3), llm="batch:m", mile=False)
        project.train_mile(attacks(3), MileSettings(backbone=ENCODER))
    assert not list(outside.iterdir())

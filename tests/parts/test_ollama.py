"""A real Ollama, serving a small model with a context of 1,024 tokens."""

import os
import shutil
import subprocess
import time

import pytest

from rolecall import Llm, Schema
from rolecall.agents.llm.conversion import download
from rolecall.agents.llm.messages import PromptTooLong, Request, json_object, one_of
from rolecall.agents.llm.remote import RemoteBackend
from rolecall.evals.peers.loopback import free_port

pytestmark = pytest.mark.skipif(not shutil.which("ollama"), reason="needs `ollama` on the PATH")

MODELFILE = """FROM ./weights
TEMPLATE "{{range .Messages}}<|im_start|>{{.Role}} {{.Content}}<|im_end|>{{end}}<|im_start|>assistant "
PARAMETER num_ctx 1024
PARAMETER num_thread 1
"""
SHAPE = json_object({"attack": one_of(["yes", "no"])})
LONG = {"role": "user", "content": "Rebels shelled Homs on a cold day. " * 100}
QUESTION = {"role": "user", "content": "Is it an attack? Reply in JSON."}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    shutil.copytree(download("HuggingFaceTB/SmolLM2-135M-Instruct"), home / "weights")
    (home / "Modelfile").write_text(MODELFILE)
    own = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "PATH": os.environ["PATH"]}
    options = {"cwd": home, "env": own, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["ollama", "serve"], **options) as process:
        try:
            while subprocess.run(["ollama", "list"], **options).returncode:
                assert process.poll() is None
                time.sleep(0.1)
            subprocess.run(["ollama", "create", "small"], check=True, **options)
            yield Llm(spec="ollama:small", base_url=f"http://{host}/v1")
        finally:
            process.terminate()
    shutil.rmtree(home)


def test_the_answer_has_the_shape_that_was_asked_for(ollama):
    reply = RemoteBackend(ollama).complete(Request([QUESTION], SHAPE, 30), "")
    assert reply.as_object()["attack"] in ("yes", "no")
    assert reply.prompt_tokens > 10


def test_an_earlier_turn_that_does_not_fit_is_never_dropped(ollama):
    with pytest.raises(PromptTooLong):
        RemoteBackend(ollama).complete(
            Request([LONG, {"role": "assistant", "content": "{}"}, QUESTION], SHAPE, 30), ""
        )


def test_a_document_that_does_not_fit_fails_and_is_never_cut(ollama, project):
    schema = Schema.model_validate({"types": {"attack": ["attacker"]}})
    result = project.extract(
        [{"text": LONG["content"], "events": [{"type": "attack"}]}], schema=schema, llm=ollama
    )
    assert "too long" in result.failed[0].error

"""The local model behind llama-server, so that the peers can reach it."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx2

from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError, RolecallError
from rolecall.evals.peers.loopback import HOST, free_port

_CONTEXT = 8192


def at_address(llm: Llm, address: str) -> Llm:
    """A local model is then behind llama-server, with the settings that suit it."""
    if llm.is_remote:
        return llm.model_copy(update={"base_url": address})
    spec = f"llamacpp:{llm.model}"
    return Llm(spec=spec, base_url=address, window=llm.radius, demonstrations=llm.shows_labels)


@contextmanager
def served(llm: Llm) -> Iterator[Llm]:
    """A local model gets a new server each time, so no system meets what another left in its cache."""
    if llm.is_remote:
        yield llm
        return
    if not (program := shutil.which("llama-server")):
        raise InputError("`llama-server` is not on the PATH. Install llama.cpp, or give another --llm")
    from rolecall.evals.peers.weights import gguf_file

    port = free_port()
    options = f"--host {HOST} --port {port} --ctx-size {_CONTEXT} --parallel 1 --no-webui --offline".split()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [program, "--model", gguf_file(llm.model), *options], stdout=log, stderr=log
        ) as server,
    ):
        try:
            while not _is_ready(port):
                if server.poll() is not None:
                    log.seek(0)
                    raise RolecallError(f"llama-server stopped: {log.read().decode(errors='replace')[-500:]}")
                time.sleep(0.1)
            yield at_address(llm, f"http://{HOST}:{port}/v1")
        finally:
            server.kill()


def _is_ready(port: int) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(f"http://{HOST}:{port}/health", trust_env=False).is_success
    return False

"""Checks of the LLM and of the pretrained models."""

from collections.abc import Callable

from rolecall.agents.llm.conversion import converted_folder, converted_model
from rolecall.agents.llm.messages import BadReply, Request, json_object, one_of
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import RolecallError
from rolecall.core.hub import cached_model
from rolecall.doctor.finding import Finding, attempt, failed, ok, warning
from rolecall.memory.consent import without_secrets
from rolecall.memory.embedding import EMBEDDING_MODEL, cached_files, embed

_GREETING = Request(
    [{"role": "user", "content": 'Reply with this JSON object: {"ready": "yes"}'}],
    json_object({"ready": one_of(["yes"])}),
    max_tokens=50,
)
_PATIENCE = 30


def llm(check: str, chosen: Llm, *, download: bool) -> Finding:
    if chosen.is_remote:
        return _server(check, chosen)
    if chosen.provider == "batch":
        return ok(check, f"{chosen.name} exchanges files, and needs no server")
    try:
        from onnxruntime_genai import is_cuda_available
    except ImportError as error:
        return failed(check, f"The local engine does not load: {error}", "Reinstall onnxruntime-genai")
    name, cuda = chosen.model, is_cuda_available()
    is_here = converted_folder(name, cuda=cuda).exists()
    return _downloaded(check, name, is_here, lambda: converted_model(name, cuda=cuda), download)


def embedding(*, download: bool) -> Finding:
    is_here = bool(cached_files())
    return _downloaded("embedding model", EMBEDDING_MODEL, is_here, lambda: embed(["text"]), download)


def backbone(check: str, name: str, *, download: bool) -> Finding:
    def fetch() -> object:
        from rolecall.mile.backbone import Backbone

        return Backbone.pretrained(name)

    return _downloaded(check, name, bool(cached_model(name)), fetch, download)


def _downloaded(check: str, name: str, is_here: bool, fetch: Callable[[], object], download: bool) -> Finding:
    def fetched() -> str:
        if not is_here:
            fetch()
        return f"{name} is on this machine"

    if not (is_here or download):
        fix = "Its first use downloads it. `rolecall doctor --download` does so now"
        return warning(check, f"{name} is not on this machine yet", fix)
    return attempt(
        check, fetched, "Check the name, and that the model hub is reachable (HF_ENDPOINT names a mirror)"
    )


def _server(check: str, chosen: Llm) -> Finding:
    """One real request, of a few tokens and with no document in it."""
    from rolecall.agents.llm.remote import RemoteBackend

    where = f"{chosen.name} at {without_secrets(chosen.address)}"
    try:
        backend = RemoteBackend(chosen.model_copy(update={"timeout": chosen.timeout or _PATIENCE}))
        backend.complete(_GREETING, "").as_object()
    except BadReply as error:
        fix = "Use an instruction-tuned model, with thinking turned off"
        return failed(check, f"{where} gave a reply that cannot be used: {error}", fix)
    except RolecallError as error:
        return failed(check, str(error), _advice(chosen))
    return ok(check, f"{where} answers in JSON")


def _advice(chosen: Llm) -> str:
    if chosen.provider == "ollama":
        return f"Run `ollama serve` and `ollama pull {chosen.model}`, or correct --base-url"
    start = "Check" if chosen.profile.hosted else "Start the server, and check"
    return f"{start} the model's name, --base-url and {chosen.profile.key_variable}"

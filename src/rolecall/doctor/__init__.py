"""`doctor`: checks the machine, the models and a project, and says how to fix what is wrong."""

from contextlib import closing
from pathlib import Path

from rolecall import llm_choice
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import RolecallError
from rolecall.doctor import machine, models, stored
from rolecall.doctor.finding import Diagnosis, Finding, failed, ok
from rolecall.memory.record import FILE_NAME, Record
from rolecall.mile.detection.manifest import DETECTOR_ENCODER
from rolecall.mile.settings import MileSettings
from rolecall.sources import FilePath

__all__ = ["Diagnosis", "diagnose"]


def diagnose(
    project: FilePath = "rolecall-project", *, llm: str | Llm | None = None, download: bool = False
) -> Diagnosis:
    """Checks `llm`, by default the project's, and does not remember it. `download` fetches missing models."""
    folder, named = Path(project), llm_choice.parse(llm)
    in_project, llms = [ok("project", f"{folder} has no project yet")], {"llm": named or Llm()}
    if (folder / FILE_NAME).exists():
        try:
            with closing(Record(folder)) as record:
                record.require_intact()
                in_project = list(stored.findings(record))
                if not named:
                    llms, refused = _remembered(record)
                    in_project += refused
        except (RolecallError, ValueError) as error:
            in_project = [failed("project", str(error), "")]
    needed = [
        *(models.llm(check, chosen, download=download) for check, chosen in llms.items()),
        models.embedding(download=download),
        models.backbone("MILE's backbone", MileSettings().backbone, download=download),
        models.backbone("detector's encoder", DETECTOR_ENCODER, download=download),
    ]
    disk = machine.disk(folder, will_download=any(finding.status == "warning" for finding in needed))
    return Diagnosis(findings=[machine.packages(), machine.memory(), disk, *needed, *in_project])


def _remembered(record: Record) -> tuple[dict[str, Llm], list[Finding]]:
    """The project's LLMs, and a finding for each that this user has not agreed to."""
    llms, refused = {}, []
    for setting, check, default in (("llm", "llm", Llm()), ("writer_llm", "writer's llm", None)):
        try:
            if chosen := llm_choice.remembered(record, setting) or default:
                llms[check] = chosen
        except RolecallError as error:
            refused.append(failed(check, str(error), ""))
    return llms, refused

"""A project folder: the Python API's front door, and what the CLI calls."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import DatabaseError
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, Self

from filelock import FileLock, Timeout

from rolecall import extracting, llm_choice
from rolecall.agents.llm.batch import BatchImport, import_answers
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core import formats
from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError, RolecallError
from rolecall.core.formats.native import Absent
from rolecall.core.schema import Schema
from rolecall.extraction import Extraction
from rolecall.graph.extract.ray_settings import Ray
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.progress import OnProgress
from rolecall.graph.strategy import Strategy, System, mile_folder
from rolecall.memory import consent
from rolecall.memory.calls import CallCache
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import FILE_NAME, Record
from rolecall.memory.runs import Run, RunLog, Step
from rolecall.mile.settings import MileSettings
from rolecall.rulebook import Rulebook
from rolecall.sources import Documents, FilePath, load_documents, load_schema, open_inputs

if TYPE_CHECKING:
    from rolecall.conversation import Conversation
    from rolecall.distilling import DistillReport
    from rolecall.graph.extract.estimate import Estimate
    from rolecall.graph.optimize.report import OptimizeReport
    from rolecall.graph.training import MileReport
    from rolecall.review import Review
    from rolecall.tools.explanation import Explanation


class Project:
    """Rules, runs and cached calls, in one folder. LangGraph loads only when a graph runs."""

    def __init__(self, folder: FilePath = "rolecall-project") -> None:
        self.folder = Path(folder)
        self._open: Record | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        record, self._open = self._open, None
        if record:
            with closing(record):
                # Damage that SQLite does not notice while reading shows as a row that makes no sense.
                if isinstance(error, ValueError | LookupError | TypeError | AssertionError | DatabaseError):
                    record.require_intact()

    @property
    def exists(self) -> bool:
        return (self.folder / FILE_NAME).exists()

    @property
    def _record(self) -> Record:
        """Creates the project, so bad input should be refused before this is touched."""
        self._open = self._open or Record(self.folder)
        return self._open

    @property
    def rules(self) -> Rulebook:
        return Rulebook(self._record)

    @property
    def review(self) -> "Review":
        from rolecall.review import Review

        return Review(self._record)

    @property
    def schema(self) -> Schema:
        return self._record.schema if self.exists else Schema()

    @property
    def llm(self) -> Llm:
        """The LLM that was last chosen for this project, or else the local one."""
        return (llm_choice.remembered(self._record) if self.exists else None) or Llm()

    def optimize(
        self,
        labels: Documents,
        settings: OptimizeSettings | None = None,
        *,
        schema: FilePath | Schema | None = None,
        llm: str | Llm | None = None,
        writer_llm: str | Llm | None = None,
        mile: MileSettings | bool = True,
        chroma_url: str | None = None,
        all_events_marked: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> "OptimizeReport":
        """Trains MILE, then learns rules for the labelled types. A stopped run goes on where it was."""
        documents, covering = self._labels(labels, schema, all_events_marked)
        from rolecall.learning import learn

        with self._alone("optimize"):
            return learn(
                self._record,
                documents,
                covering,
                settings or OptimizeSettings(),
                llm=llm_choice.parse(llm),
                writer_llm=llm_choice.parse(writer_llm),
                mile=mile,
                chroma_url=chroma_url,
                budget=Budget(max_tokens, max_cost),
                on_progress=on_progress,
            )

    def train_mile(
        self,
        labels: Documents,
        settings: MileSettings | None = None,
        *,
        schema: FilePath | Schema | None = None,
        all_events_marked: bool = False,
        on_progress: OnProgress = lambda _: None,
    ) -> "MileReport":
        """Trains the small model and the detector, with no LLM. A stopped run goes on from its checkpoint."""
        documents, covering = self._labels(labels, schema, all_events_marked)
        self._record.require_writable()
        from rolecall.graph.training import train_mile

        return train_mile(
            self._record, documents, covering, settings or MileSettings(), on_progress, on_request=True
        )

    def distill(
        self,
        inputs: Documents,
        settings: MileSettings | None = None,
        *,
        labels: Documents | None = None,
        schema: FilePath | Schema | None = None,
        llm: str | Llm | None = None,
        text_column: str | None = None,
        id_column: str | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> "DistillReport":
        """Trains MILE on the inputs as the LLM labels them, and on `labels`, by default the project's."""
        given, known = self._labels(labels, schema) if labels else (None, schema)
        order = self._order(inputs, "teacher", known, llm, text_column, id_column)
        from rolecall.distilling import distill

        teacher = extracting.extract(self._record, order, "local", (max_tokens, max_cost), on_progress)
        documents = given or LabelStore(self._record).all()
        return distill(
            self._record, documents, order.schema, teacher, settings or MileSettings(), on_progress
        )

    def add_instances(self, labels: Documents) -> int:
        """Adds labels to MILE's instance database, with no training. Returns how many events it holds."""
        documents = load_documents(labels, Absent.REFUSE)
        self._require_mile()
        self._record.require_writable()
        self._record.require_inside(mile_folder(self.folder).name)
        from rolecall.mile.predictor import Predictor

        predictor = Predictor.load(mile_folder(self.folder))
        backbone = predictor.settings.backbone
        if predictor.settings.retrieval and not consent.may_load(self.folder, backbone):
            raise InputError(
                f"{self.folder} is set to load the model {backbone}, which you have not chosen on this "
                "machine. Name it once, with `mile train --backbone`"
            )
        return predictor.add_instances(documents)

    def extract(
        self,
        inputs: Documents,
        *,
        out: FilePath | None = None,
        using: System | Literal["auto"] = "auto",
        schema: FilePath | Schema | None = None,
        llm: str | Llm | None = None,
        text_column: str | None = None,
        id_column: str | None = None,
        engine: Literal["local", "ray"] | Ray = "local",
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> Extraction:
        """Finds the events of documents that list none, and fills in every event's arguments.

        Only what is new, changed or failed is worked on. A document that fails is marked, not raised.
        """
        if out:
            formats.check_output(Path(out))
        order = self._order(inputs, using, schema, llm, text_column, id_column, out)
        result = extracting.extract(self._record, order, engine, (max_tokens, max_cost), on_progress)
        if out:
            result.write(out)
        return result

    def estimate(
        self,
        inputs: Documents,
        *,
        out: FilePath | None = None,
        using: System | Literal["auto"] = "auto",
        schema: FilePath | Schema | None = None,
        llm: str | Llm | None = None,
        text_column: str | None = None,
        id_column: str | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> "Estimate":
        """What that `extract` would do and cost. It calls no LLM and changes nothing."""
        if out:
            formats.check_output(Path(out))
        order = self._order(inputs, using, schema, llm, text_column, id_column, out)
        with TemporaryDirectory() as scratch, Project(scratch) as blank:
            return extracting.estimate((self if self.exists else blank)._record, order, on_progress)

    def runs(self) -> list[Run]:
        """The latest first."""
        return RunLog.all(self._record)

    def why(
        self,
        document: str,
        role: str,
        *,
        event: int | None = None,
        run: int | None = None,
        test: bool = False,
    ) -> list["Explanation"]:
        """Why each event has its values for the role, or has none. Only `test` calls the LLM."""
        from rolecall.explaining import why

        return why(self._record, document, role, event=event, run=run, test=test)

    def chat(self, llm: str | Llm | None = None) -> "Conversation":
        """A conversation about the project's results, rules and runs."""
        from rolecall.conversation import Conversation

        if named := llm_choice.parse(llm):
            llm_choice.agree(self.folder, named)
        return Conversation(self._record, named)

    def trace(self, run: int | None = None, *, prompts: bool = False) -> list[Step]:
        """The steps of that run, or of the latest. With `prompts`, each has its LLM calls in full."""
        return RunLog.find(self._record, run).steps(prompts=prompts)

    def import_batch(self, answers: FilePath) -> BatchImport:
        """Puts a batch's answers in the call cache, so that the command that asked can go on."""
        return import_answers(Path(answers), CallCache(self._record))

    def _order(
        self,
        inputs: Documents,
        using: System | Literal["auto", "teacher"],
        schema: FilePath | Schema | None,
        llm: str | Llm | None,
        text_column: str | None,
        id_column: str | None,
        out: FilePath | None = None,
    ) -> extracting.Order:
        named, known = llm_choice.parse(llm), self.schema.merged(load_schema(schema))
        ours = [self.folder, Path(out)] if out else [self.folder]
        opened = open_inputs(inputs, text_column=text_column, id_column=id_column, exclude=ours)
        order = extracting.Order(opened, known, using, named)
        if using in ("mile", "both"):
            self._require_mile()
        return order

    def _require_mile(self) -> None:
        if not (self.exists and Strategy.of(self._record).types):
            raise InputError(f"{self.folder} has no trained model. Run `mile train` or `optimize` first")

    def _labels(
        self, labels: Documents, schema: FilePath | Schema | None, all_events_marked: bool = False
    ) -> tuple[list[Document], Schema]:
        documents = load_documents(labels, Absent.REFUSE)
        if all_events_marked:
            documents = [document.model_copy(update={"all_events_marked": True}) for document in documents]
        if not any(mention.event.arguments for mention in mentions(documents)):
            where = documents[0].origin if documents else "labels"
            raise InputError(f"{where}: no event has a labelled argument, so there is nothing to learn from")
        covering = self.schema.merged(load_schema(schema)).covering(documents)
        return covering.respell(documents), covering

    @contextmanager
    def _alone(self, job: str) -> Iterator[None]:
        self._record.require_writable()
        try:
            held = FileLock(self._record.folder / f".{job}.lock").acquire(timeout=0)
        except Timeout:
            raise RolecallError(f"Another `{job}` is running in {self.folder}. Wait for it to end.") from None
        with held:
            yield

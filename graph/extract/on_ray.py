"""The Ray engine. Workers only compute, and this process stores, so a chunk that runs twice is kept once."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import ceil, floor
from typing import Any
from unittest.mock import patch

from rolecall.core.documents import Document
from rolecall.core.errors import BudgetReached, InputError, RolecallError
from rolecall.graph.extract.ray_settings import Ray
from rolecall.graph.extract.ray_worker import Outcome, Task, Worker
from rolecall.graph.extract.run import Run
from rolecall.memory import call_transfer
from rolecall.memory.results import ResultStore

RETRIES = 2
"""Restarts of a worker, and further tries of a chunk. Ray's own default has no limit."""


def on_ray(
    settings: Ray, max_tokens: int | None, max_cost: float | None, run: Run, chunks: Iterable[list[Document]]
) -> None:
    """Each worker may spend an equal share of the caps."""
    if run.plan.llm:
        run.session.meter.budget.check_priced(run.plan.llm)
    stop = None
    with _connected(settings) as ray:
        # Ray's object store moves what does not fit in its memory to disk.
        tasks = [
            ray.put(
                Task(
                    documents=chunk, replies=call_transfer.replies_for(run.record, (d.id for d in chunk))
                ).to_table()
            )
            for chunk in chunks
        ]
        workers = min(settings.workers, len(tasks))
        shares = (max_tokens and max_tokens // workers, max_cost and max_cost / workers)
        outcomes = ray.data.from_arrow_refs(tasks).map_batches(
            Worker,
            fn_constructor_args=(run.plan.model_dump_json(), *shares),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1),
            max_restarts=RETRIES,
            max_task_retries=RETRIES,
            **_resources(ray, workers),
        )
        try:
            for table in outcomes.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0):
                outcome = Outcome.from_table(table)
                _keep(run, outcome)
                stop = stop or outcome.error
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise RolecallError(f"A Ray worker failed: {cause} Run the command again to go on.") from None
    if stop and stop[0] == BudgetReached.__name__:
        raise BudgetReached("Stopped, since a worker has spent its share of the cap. Run it again to go on.")
    if stop:
        raise (InputError if stop[0] == InputError.__name__ else RolecallError)(stop[1])


def _keep(run: Run, outcome: Outcome) -> None:
    with run.record.transaction():
        call_transfer.add_replies(run.record, outcome.replies)
        for call in outcome.calls:
            run.session.log.add_call(call)
        ResultStore(run.record).add(run.session.log.run, outcome.results)
        for step in outcome.steps:
            run.trace.add(step)
    run.on_done(result.document for result in outcome.results)


def _resources(ray: Any, workers: int) -> dict[str, float]:
    """An equal part of the cluster for each worker. Ray gives a worker as many threads as it has CPUs."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    a_node = ceil(workers / max(len(nodes), 1))
    cpus, gpus = (min((node.get(kind, 0) for node in nodes), default=0) / a_node for kind in ("CPU", "GPU"))
    return {
        "num_cpus": int(cpus) or floor(cpus * 100) / 100 or 1,
        "num_gpus": min(floor(gpus * 100) / 100, 1),
    }


@contextmanager
def _connected(settings: Ray) -> Iterator[Any]:
    # Ray reads these as it is imported, and hands them on to the processes that it starts.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    environment = {} if settings.address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with patch.dict(os.environ, environment):
        try:
            import ray.data
        except ImportError:
            raise InputError("--engine ray needs the extra: pip install 'rolecall[ray]'") from None
        is_ours = not ray.is_initialized()
        try:
            if is_ours:
                _start(ray, settings.address)
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = context.print_on_execution_start = False
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            yield ray
        finally:
            if is_ours:
                ray.shutdown()


def _start(ray: Any, address: str | None) -> None:
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address:
        try:
            ray.init(address, **quiet)
        except (OSError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"Ray at {address} could not be reached: {error}") from None
        return
    # Ray has no public switch for either of these. The first keeps it on loopback even if it was imported
    # earlier. The second is a server that asks cloud metadata addresses, even with usage statistics off.
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, **quiet)

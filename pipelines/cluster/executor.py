"""Dagster's Celery executor, with steps routed by model and sent again when their worker dies."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dagster as dg
from celery import Celery, states
from celery.exceptions import TaskRevokedError
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.definitions.reconstruct import ReconstructableJob, ReconstructableRepository
from dagster._core.execution.plan.plan import ExecutionPlan
from dagster._core.execution.retries import RetryMode
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import pack_value
from dagster_celery.config import TASK_EXECUTE_PLAN_NAME
from dagster_celery.core_execution_loop import core_celery_execution_loop
from kombu.exceptions import ChannelError

from rungwise.assets.names import BENCHMARK_TAG, PARTITION_TAG, QUEUE_TAG
from rungwise.core.errors import RungwiseError
from rungwise.core.locks import ClusterLocks
from rungwise.core.results import stored_request
from rungwise.lab.executor import CPU, GPU, Executor, needs_a_device
from rungwise.lab.lab import Lab
from rungwise.pipelines.cluster.protocol import celery_executor, require_broker, step_lock
from rungwise.pipelines.instance import limit_pools
from rungwise.resources.ownership import owner_tag, run_lock

# A step that kills every worker, as by filling its memory, must not go round them all.
MOST_WORKERS_LOST = 2
_LOOK_EVERY_S = 2.0
_PATIENCE_S = 30.0
# Each worker builds these from its own lab file, so that paths and devices are its machine's.
_DEFINITIONS = ReconstructableRepository(
    ModuleCodePointer("rungwise.pipelines.definitions", "definitions", None)
)


def cluster_executor(lab: Lab, declared: Executor) -> dg.ExecutorDefinition:
    return dg.ExecutorDefinition(
        "celery",
        executor_creation_fn=lambda _: ClusterExecutor(lab, declared),
        description="Sends each step to a `rungwise worker`.",
    )


class ClusterExecutor(dg.Executor):
    def __init__(self, lab: Lab, declared: Executor) -> None:
        self._lab, self._declared = lab, declared
        self.app_args = celery_executor(declared).app_args

    @property
    def retries(self) -> RetryMode:
        return RetryMode.DISABLED

    def execute(
        self, plan_context: Any, execution_plan: ExecutionPlan
    ) -> Iterator[dg.DagsterEvent]:
        instance, run, locks = (
            plan_context.instance,
            plan_context.dagster_run,
            self._declared.locks(),
        )

        def submit(app: Celery, _: Any, step: Any, queue: str, priority: int, known: Any) -> Any:
            send = partial(_send, app, plan_context, step.key, queue, priority, known)
            return _SentStep(send, plan_context.for_step(step), queue, locks)

        require_broker(self._declared)
        with locks.exclusive("pools"):
            limit_pools(instance, self._declared)
        instance.add_run_tags(run.run_id, owner_tag(self._lab.store))
        try:
            with locks.exclusive(run_lock(run.run_id)):
                plan = self._routed(execution_plan, run.tags.get(PARTITION_TAG))
                yield from core_celery_execution_loop(plan_context, plan, submit)  # type: ignore[no-untyped-call]
        finally:
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)

    def _routed(self, plan: ExecutionPlan, key: str | None) -> ExecutionPlan:
        """An asset's queue and pool are fixed, yet whether it needs a GPU depends on the model."""

        def routed(step: Any) -> Any:
            if step.pool == GPU and key:
                request = stored_request(self._lab.store, step.tags[BENCHMARK_TAG], key)
                if request and not needs_a_device(request.model):
                    return step._replace(pool=None, tags={**step.tags, QUEUE_TAG: CPU})
            return step

        steps = {handle: routed(step) for handle, step in plan.step_dict.items()}
        return plan._replace(
            step_dict=steps,
            step_dict_by_key={step.key: step for step in steps.values()},
            artifacts_persisted=True,  # in the store, of which Dagster knows nothing
        )


class _SentStep:
    """What Dagster's loop polls in place of Celery's result, which waits for the dead for ever."""

    def __init__(
        self, send: Callable[[], Any], context: Any, queue: str, locks: ClusterLocks
    ) -> None:
        self._send, self._context, self._queue, self._locks = send, context, queue, locks
        self._revoked = self._said_waiting = False
        self._losses = 0
        self._looked_at, self._missing = 0.0, False
        self._send_now()

    def ready(self) -> bool:
        if self._revoked or self._result.ready():
            return True
        if time.monotonic() - self._looked_at >= _LOOK_EVERY_S:
            self._stop_if_cancelled()
            # Twice in a row, since a worker lets go of a step just before it sends the result.
            was_missing, self._missing = self._missing, self._is_missing()
            self._looked_at = time.monotonic()
            if was_missing and self._missing:
                self._send_again()
        return False

    def get(self) -> Any:
        if self._revoked:
            raise TaskRevokedError
        events = self._result.get()
        self._result.forget()
        return events

    def revoke(self) -> None:
        """The run then ends, and with its lock the worker's reason to go on."""
        self._revoked = True

    def _stop_if_cancelled(self) -> None:
        run = self._context.instance.get_run_by_id(self._context.run_id)
        if run is None or run.status != dg.DagsterRunStatus.STARTED:
            raise dg.DagsterExecutionInterruptedError

    def _is_missing(self) -> bool:
        """Whether the step is neither with a living worker nor in its queue."""
        if self._result.state != states.PENDING:
            return not self._locks.is_held(step_lock(self._result.id))
        if time.monotonic() - self._sent_at < _PATIENCE_S:
            return False
        if not self._said_waiting:
            self._said_waiting = True
            self._note(f"waiting for a free `rungwise worker --queue {self._queue}`")
        with self._result.app.pool.acquire(block=True) as connection:
            try:
                queued = connection.default_channel.queue_declare(self._queue, passive=True)
            except ChannelError:  # Redis keeps no empty list
                return True
        return not queued.message_count

    def _send_again(self) -> None:
        self._losses += 1
        if self._losses > MOST_WORKERS_LOST:
            raise RungwiseError(
                f"{self._losses} workers died during {self._context.step.key}. "
                "It may need more memory than they have. Finished work is kept."
            )
        self._note("its worker is gone, so another takes over")
        self._send_now()

    def _send_now(self) -> None:
        self._result, self._missing = self._send(), False
        self._sent_at = self._looked_at = time.monotonic()

    def _note(self, text: str) -> None:
        self._context.log.info("%s: %s", self._context.step.key, text)


def _send(app: Celery, context: Any, step: str, queue: str, priority: int, known: Any) -> Any:
    run = context.dagster_run
    job = ReconstructableJob(
        _DEFINITIONS, run.job_name, None, run.asset_selection, run.asset_check_selection
    )
    arguments = ExecuteStepArgs(
        job_origin=job.get_python_origin(),
        run_id=run.run_id,
        step_keys_to_execute=[step],
        instance_ref=context.instance.get_ref(),
        retry_mode=RetryMode.DISABLED,
        known_state=known,
    )
    return app.send_task(
        TASK_EXECUTE_PLAN_NAME,
        kwargs={
            "execute_step_args_packed": pack_value(arguments),
            "executable_dict": job.to_dict(),
        },
        queue=queue,
        routing_key=queue,
        priority=priority,
    )

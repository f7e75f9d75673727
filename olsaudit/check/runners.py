"""Running jobs in local processes or on a Dask cluster, yielding each as it ends."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing import get_context

from olsaudit.check.job import Finished, Job, run_job
from olsaudit.errors import AuditError

DIED = AuditError(
    "the worker died while auditing it", "It may have run out of memory: try fewer --jobs."
)


def locally(
    jobs: Sequence[Job], workers: int, work: Callable[[Job], Finished] = run_job
) -> Iterator[Finished]:
    """Each worker has a pool of its own, so that its death costs only the job that it held."""
    waiting = list(reversed(jobs))
    running: dict[Future[Finished], tuple[Job, ProcessPoolExecutor]] = {}
    pools: list[ProcessPoolExecutor] = []

    def start_next(pool: ProcessPoolExecutor | None) -> None:
        if not waiting:
            return
        if pool is None:
            pools.append(pool := ProcessPoolExecutor(1, get_context("spawn")))
        try:
            running[pool.submit(work, waiting[-1])] = (waiting[-1], pool)
            waiting.pop()
        except BrokenProcessPool:
            start_next(None)

    try:
        for _ in range(workers):
            start_next(None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                start_next(None if died else pool)
                yield job.failed(DIED) if died else future.result()
    finally:
        for pool in pools:
            pool.shutdown(cancel_futures=True)


def on_dask(jobs: Sequence[Job], address: str) -> Iterator[Finished]:
    if not jobs:
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise AuditError(
            "--scheduler needs Dask", "Install olsaudit with its [dask] extra."
        ) from error
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AuditError(
            f"no Dask scheduler answers at `{address}`", "Check the address."
        ) from error
    with client:
        # Workers have their own working folders.
        futures = {
            client.submit(run_job, replace(job, out=job.out.absolute()), pure=False): job
            for job in jobs
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield futures[future].failed(DIED)
            except Exception as error:  # whatever the cluster raises, the other jobs go on
                fix = "Install the same olsaudit on every worker."
                yield futures[future].failed(
                    AuditError("the cluster could not run it", fix, value=repr(error))
                )

"""Work on several files at once, told in their order. The core releases the GIL."""

from __future__ import annotations

import os
import sys
import threading

from ._progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._files import Teller, Work

# Each thread holds a model in memory, and beyond this many the disk sets the pace.
_MOST_THREADS = 8
# The core's limits on nesting assume a main thread's stack. Some systems give threads far less.
_STACK_BYTES = 16 << 20
_WAKE_SECONDS = 0.1


class _Stop(Progress):
    """Stands in for the progress line in a thread, where no signal arrives to end the work."""

    def __init__(self) -> None:
        super().__init__(None)
        self.wants_news = True
        self.is_requested = False

    def show(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self.is_requested:
            raise KeyboardInterrupt


class _Job:
    def __init__(self, path: str) -> None:
        self.path = path
        self.is_over = threading.Event()
        self.tell: Teller | None = None
        self.error: BaseException | None = None


def _identity(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return path
    return status.st_dev, status.st_ino


def _processors() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


class _Pool:
    def __init__(self, jobs: list[_Job], work: Work) -> None:
        # A file that is named twice, however it is spelt, goes to one thread.
        by_file: dict[object, list[_Job]] = {}
        for job in jobs:
            by_file.setdefault(_identity(job.path), []).append(job)
        self._size = min(len(by_file), _processors(), _MOST_THREADS)
        self._batches = iter(by_file.values())
        self._lock = threading.Lock()
        self._work = work
        self._stop = _Stop()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            for _ in range(self._size):
                thread = threading.Thread(target=self._serve, args=(BaseException,), daemon=True)
                thread.start()
                self._threads.append(thread)
        except RuntimeError:  # A container may allow few threads, or none.
            if not self._threads:
                self._serve(Exception)
        finally:
            threading.stack_size(usual)

    def stop(self) -> None:
        """A write that is under way either completes or removes its temporary files."""
        self._stop.is_requested = True
        threads, self._threads = self._threads, []  # A second Ctrl-C ends the wait for good.
        for thread in threads:
            thread.join()

    def _next_batch(self) -> list[_Job]:
        with self._lock:
            return next(self._batches, [])

    def _serve(self, passed_on: type[BaseException]) -> None:
        for batch in iter(self._next_batch, []):
            for job in batch:
                if self._stop.is_requested:
                    return
                try:
                    job.tell = self._work(job.path, self._stop)
                except passed_on as error:
                    job.error = error
                job.is_over.set()


def run_in_threads(paths: list[str], work: Work) -> list[int]:
    """Return the exit status of each file."""
    jobs = [_Job(path) for path in paths]
    pool = _Pool(jobs, work)
    statuses = []
    try:
        pool.start()
        with Progress(sys.stderr) as progress:
            for number, job in enumerate(jobs, 1):
                while not job.is_over.wait(_WAKE_SECONDS):
                    progress.show(f"file {number} of {len(jobs)}")
                progress.clear()
                if job.error:
                    raise job.error
                statuses.append(_tell(job))
    except KeyboardInterrupt:
        pool.stop()
        for job in jobs:  # Some of them may have been rewritten.
            _tell(job)
        if sys.stdout:
            sys.stdout.flush()  # After SIGTERM, nothing else would.
        raise
    finally:
        pool.stop()
    return statuses


def _tell(job: _Job) -> int:
    """At most once."""
    tell, job.tell = job.tell, None
    return tell() if tell else 0

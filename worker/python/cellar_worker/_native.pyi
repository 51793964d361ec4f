"""The worker's C half (worker/python/native.c): forking, the channel and interrupts.

A worker alternates next_job() and finish(). In between it reports with put() and guard().
next_job() and ask_input() both read the channel, so the caller keeps them from overlapping.
If the supervisor has gone, the calls that use the channel end the process.
"""
from collections.abc import Callable
from typing import Final, NoReturn, TypeVar

from _typeshed import ReadableBuffer, StrOrBytesPath

_T = TypeVar("_T")

# Kinds of job. ENVIRONMENT's text is NUL-separated NAME=VALUE entries; it gets no finish().
ENVIRONMENT: Final[int]
EXECUTE: Final[int]
INSPECT: Final[int]
COMPLETE: Final[int]
DESCRIBE: Final[int]
IS_COMPLETE: Final[int]
FINISH: Final[int]
COPY: Final[int]
COMM: Final[int]

# A job's flags.
SILENT: Final[int]
STDIN: Final[int]
PIPED: Final[int]
RESEED: Final[int]
TAKE_OVER: Final[int]
SHARED: Final[int]
NOTEBOOK: Final[int]
COUNTED: Final[int]
DETAILED: Final[int]

# Kinds of worker call: see protocol/worker_call.h.
DOCUMENTS: Final[int]
HOST_CALL: Final[int]
TOOL: Final[int]
DISPLAY: Final[int]
CLEAR_OUTPUT: Final[int]
EVENT: Final[int]
NEXT_COMM: Final[int]

# Fields for put(). RESULT_DATA, RESULT_METADATA and ANSWER (a query's fields) are JSON objects.
RESULT: Final[int]
RESULT_METADATA: Final[int]
RESULT_DATA: Final[int]
ERROR_NAME: Final[int]
ERROR_MESSAGE: Final[int]
TRACEBACK: Final[int]
ANSWER: Final[int]

# Outcomes for finish(). REFUSED means that nothing ran: ERROR_MESSAGE says why.
OK: Final[int]
RAISED: Final[int]
SHOWN: Final[int]
EXITED: Final[int]
REFUSED: Final[int]


def serve_forks(paths: list[str]) -> None:
    """Be a template whose interpreter needs `paths`. Returns only in each forked worker.

    There, descriptor 0 is /dev/null, 1 and 2 are the session's pipes, C's stdio is unbuffered,
    the working directory is the workspace, and Python's at-fork hooks have run.
    """


def ready(has_ipython: bool, /) -> None:
    """Tell the supervisor that this worker takes jobs."""


def is_idle() -> bool:
    """Wait a moment for a job. True if none comes, as for a spare."""


def job_is_waiting() -> bool:
    """Whether next_job() has anything to read."""


def begin_idling() -> int:
    """Until next_job(), let interrupts for the coming job reach interruptible().

    Gives the descriptor that is readable when that job comes.
    """


def interrupt_thread(ident: int, /) -> None:
    """Raise KeyboardInterrupt in that thread, when it next runs Python code."""


def report_cold_cache() -> None:
    """Ask the supervisor to run warm.py."""


def repeat(step: Callable[[], object], /) -> NoReturn:
    """Call `step` for ever. Print what it raises, and fail any job that it leaves unfinished.

    No loop in Python is safe from a cell's signal handler, which can raise at any line.
    """


def next_job() -> tuple[int, str, str | None, int, int, bytes]:
    """Wait for a job: its kind, text, working directory, flags, cursor and context.

    The cursor is in code points, or is a cell's count. The context is JSON, or empty.
    Signal handlers run while it waits. It reopens descriptors 0 to 2 if they have been closed.
    """


def interruptible(function: Callable[..., _T], /, *args: object) -> _T:
    """Call `function`. SIGINT reaches Python only in here; an early signal is deferred until then.

    What `function` does to SIGINT is undone afterwards: see worker/python/sigint.h. In a process
    that `function` forked, this returns or raises as usual: see is_worker().
    """


def copy(locks: list[object], semaphores: list[object], runs_when_idle: bool,
         /) -> tuple[int, bool] | None:
    """Carry out a COPY job. Gives None in the source.

    In a copy it gives the job's flags, and whether other threads came along. If they did, no
    handler of os.register_at_fork() has run. The arguments are _multiprocessing.SemLocks: the copy
    has its own of each, as it was for this process, before any thread can use it.
    """


def copy_is_ready() -> None:
    """Tell the supervisor that this copy takes jobs."""


def new_thread_id(old: int, /) -> int:
    """In a copy: the native id of the thread that replaces the source's thread `old`, or 0."""


def send_worker_call(kind: int, json: bytes, /) -> int:
    """Make a worker call. Gives the descriptor of the answer, which the caller must close."""


def is_worker() -> bool:
    """False in a process that a cell forked, which must never use the channel."""


def put(field: int, text: str, /) -> None:
    """Append to a field of the answer. The supervisor caps it. Lone surrogates become U+FFFD."""


def guard(kind: str, message: str, /) -> None:
    """Warn of something that the cell left behind. finish() adds the `processes` guard."""


def finish(outcome: int, exit_code: int, lineno: int, /) -> None:
    """End the job, adding its usage. A `lineno` of 0 is none."""


def await_piped_input() -> None:
    """Waits until the cell's pipe can be read, with the watchdog's clock stopped."""


def ask_input(prompt: str, password: bool, /) -> str | None:
    """Ask the client for a line. None is end of file. Signal handlers run while it waits."""


def open_for_writing() -> list[tuple[int, int]]:
    """Give the descriptor and inode of each regular file that is open for writing, outside /proc.
    """


def note_helper(pid: int, with_descendants: bool, /) -> None:
    """Keep a library's own process out of the `processes` guards. Call it at each cell's end."""


def note_child(pid: int, /) -> None:
    """Have the next copy know of a child, which a thread may have started between cells."""


def take_status(pid: int, /) -> int:
    """Give, once, the wait status of an earlier kernel's child. If unknown: 255, and a guard."""


def replace_semaphore(semlock: object, name: str, /) -> None:
    """Give a _multiprocessing.SemLock a new semaphore of this name, with the old one's value."""


def reset_lock(semlock: object, /) -> None:
    """Make a SemLock held if and only if a thread of this process holds it."""


def write_all(fd: int, data: ReadableBuffer, /) -> int:
    """Like os.write, but never short, even on a non-blocking descriptor."""


def route_output(router: Callable[[int, bytes], bool] | None, /) -> None:
    """Offer `router` each write of write_all() or print(). If it gives True, the write is done."""


def system(command: StrOrBytesPath) -> int:
    """Like os.system, which however ignores SIGINT and so would swallow an interrupt."""


def gather_prints(descriptor: int, file: object, /) -> None:
    """Have print() bypass this file, and give its descriptor each line as UTF-8 in one write.

    The builtin makes a write for each part. A `file` of None undoes it.
    """

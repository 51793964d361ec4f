"""Runs in a kernel: busy threads of Python's and of native.c's, and a check of them all."""
import ctypes
import errno
import functools
import itertools
import os
import queue
import socket
import struct
import threading
import time
import traceback
from collections.abc import Callable

REST_SECONDS = 0.005

# Threads that never rested would starve the soak, so they hurry only when a copy is about due.
HURRY_SECONDS = 0.03

# Counted, not timed, since the kernel may be stopped for a while.
MOST_POLLS = 3000

# The fork and the background run may each write a record that the source had made but not written.
MOST_REPEATS = 2

NUMBER = struct.Struct("Q")
RECORD = struct.Struct("QQ")

Step = Callable[[int], object]


class Log:
    """A file of records, each a pid and a step. A fork may append to its parent's."""

    def __init__(self, path: str) -> None:
        self.path, self._seen = path, b""
        self._file = open(path, "ab", buffering=0)

    def append(self, step: int) -> None:
        self._file.write(RECORD.pack(os.getpid(), step))
        time.sleep(0.0001)

    def check(self, steps: int) -> None:
        with open(self.path, "rb") as file:
            data = file.read()
        assert data.startswith(self._seen), f"{self.path} was overwritten"
        self._seen = data
        own = [step for pid, step in RECORD.iter_unpack(data) if pid == os.getpid()]
        firsts = list(dict.fromkeys(own))
        assert firsts and firsts[-1] >= steps - 1, f"{self.path} lacks its last record"
        assert firsts == list(range(firsts[0], firsts[-1] + 1)), f"{self.path} lacks a record"
        assert len(own) - len(firsts) <= MOST_REPEATS, f"{self.path} repeats records"


def allocate(step: int) -> None:
    blocks = [bytes([step % 256]) * size for size in (10, 1000, 200_000)]
    assert all(block.count(step % 256) == len(block) for block in blocks)


def locking() -> Step:
    plain, recursive, pair = threading.Lock(), threading.RLock(), [0, 0]

    def take_locks(_: int) -> None:
        with recursive, plain, recursive:
            assert pair[0] == pair[1]
            pair[0] += 1
            os.sched_yield()
            pair[1] += 1

    return take_locks


def spawn(step: int) -> None:
    results: list[int] = []
    thread = threading.Thread(target=results.append, args=[step])
    thread.start()
    thread.join()
    assert results == [step]


def relay(name: str, put: Callable[[bytes], object], get: Callable[[], bytes]) -> dict[str, Step]:
    def receive(step: int) -> None:
        assert get() == NUMBER.pack(step)

    return {f"{name} writer": lambda step: put(NUMBER.pack(step)), f"{name} reader": receive}


def python_workers(log: Log) -> dict[str, Step]:
    numbers: queue.Queue[bytes] = queue.Queue(8)  # A lock and its conditions.
    (reader, writer), (near, far), take_locks = os.pipe(), socket.socketpair(), locking()
    return {
        "allocator": allocate, "locker 1": take_locks, "locker 2": take_locks, "spawner": spawn,
        **relay("queue", numbers.put, numbers.get),
        **relay("pipe", functools.partial(os.write, writer), lambda: os.read(reader, NUMBER.size)),
        **relay("socket", near.sendall, lambda: far.recv(NUMBER.size)),
        "appender": log.append,
    }


def load(library: bytes) -> ctypes.CDLL:
    with open(os.memfd_create("native.so"), "wb", buffering=0) as file:
        file.write(library)
        native = ctypes.CDLL(f"/proc/self/fd/{file.fileno()}")
    native.busy_name.restype = native.busy_fault.restype = ctypes.c_char_p
    native.busy_steps.restype = ctypes.c_ulong
    return native


class Busy:
    def __init__(self, library: bytes) -> None:
        self._native = load(library)
        self._logs = {"appender": Log("python.log"), "native appender": Log("native.log")}
        self._busy_until = 0.0
        self._failure: Exception | None = None
        workers = python_workers(self._logs["appender"])
        self._steps = dict.fromkeys(workers, 0)
        self._threads = [threading.Thread(target=self._work, args=worker, daemon=True)
                         for worker in workers.items()]
        for thread in self._threads:
            thread.start()
        if error := self._native.busy_start(b"native.log"):
            raise OSError(error, os.strerror(error))

    def _work(self, name: str, step: Step) -> None:
        try:
            for count in itertools.count():
                step(count)
                self._steps[name] = count + 1
                time.sleep(REST_SECONDS * (time.monotonic() > self._busy_until))
        except Exception as error:
            is_excused = isinstance(error, OSError) and error.errno == errno.ENOSPC
            self._failure = error if is_excused else AssertionError(traceback.format_exc())

    def _progress(self) -> dict[str, int]:
        steps, index = dict(self._steps), 0
        while name := self._native.busy_name(index):
            steps[f"native {name.decode()}"] = self._native.busy_steps(index)
            index += 1
        self._raise_any_failure()
        return steps

    def _raise_any_failure(self) -> None:
        if error := self._native.busy_append_error():
            raise OSError(error, os.strerror(error))
        if self._failure:
            raise self._failure
        assert not self._native.busy_fault(), self._native.busy_fault()

    def check(self) -> None:
        """Requires every thread to go on, and to have found nothing wrong."""
        before = self._progress()
        for _ in range(MOST_POLLS):
            now = self._progress()
            # The first step may have been begun in the copy's source.
            if not (stuck := [name for name in now if now[name] < before[name] + 2]):
                break
            time.sleep(REST_SECONDS)
        assert not stuck, f"these threads are stuck: {stuck}"
        assert all(thread.is_alive() for thread in self._threads), "a thread is said to be dead"
        for name, log in self._logs.items():
            try:
                log.check(now[name])
            finally:
                self._raise_any_failure()  # A full disk explains a missing record.
        self.hurry()

    def hurry(self) -> None:
        self._busy_until = time.monotonic() + HURRY_SECONDS
        self._native.busy_hurry(ctypes.c_double(self._busy_until))

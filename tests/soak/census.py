"""What a supervisor with no client holds: its processes, descriptors, mounts, memory and files."""
import collections
import contextlib
import os
import re
import sqlite3

from . import process_tree
from .testbed import Testbed

Census = collections.Counter[str]

# An allocator keeps some of what it is given back. Over a million requests, this is 4 bytes each.
MEMORY_SLACK_KIB = 4096


def _memory_kib(pid: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+)", process_tree.read(pid, "status"))
    return int(found[1]) if found else 0


def _stored_checkpoints(testbed: Testbed) -> int:
    with contextlib.closing(sqlite3.connect(testbed.home / "store/store.db")) as database:
        return int(database.execute("SELECT count(*) FROM checkpoints").fetchone()[0])


def take(testbed: Testbed) -> Census:
    census, namespaces = Census(), {}
    everyone = process_tree.descendants(testbed.supervisor.pid)
    others = set(process_tree.pids()) - {one.pid for one in everyone}
    census["processes: orphaned"] = len(others) - 1
    for process in [process_tree.Process(testbed.supervisor.pid, "supervisor", 0), *everyone]:
        census[f"processes: {process.role}"] += 1
        census[f"descriptors: {process.role}"] += len(process_tree.descriptors(process.pid))
        # The sanitizers hold on to what is freed, and find leaks themselves.
        if not testbed.is_sanitized:
            census[f"memory (KiB): {process.role}"] += _memory_kib(process.pid)
        with contextlib.suppress(OSError):
            namespaces[os.readlink(f"/proc/{process.pid}/ns/mnt")] = process.pid
    census["mounts: in all namespaces"] = sum(
        process_tree.read(pid, "mountinfo").count("\n") for pid in namespaces.values())
    # Not a dead durable supervisor's, which are removed within the hour.
    durable_ids = [word for one in everyone if one.role == "durable"
                   for word in re.findall(r"--hold=(\w+)", process_tree.read(one.pid, "cmdline"))]
    homes = [testbed.home, *(testbed.home / "durable" / name for name in durable_ids)]
    census["folders: of sessions"] = sum(len([*home.glob("sessions/*/*")]) for home in homes)
    census["folders: on the backend"] = len(os.listdir(testbed.remote))
    census["checkpoints: stored"] = _stored_checkpoints(testbed)
    return census


def growth(before: Census, after: Census) -> list[str]:
    return [f"{key} rose from {before[key]} to {count}" for key, count in sorted(after.items())
            if count > before[key] + (MEMORY_SLACK_KIB if key.startswith("memory") else 0)]


def totals(census: Census) -> Census:
    summed = Census()
    for key, count in census.items():
        summed[key.partition(":")[0]] += count
    return summed

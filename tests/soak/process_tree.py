"""The supervisor's descendants, and what each of them is."""
import contextlib
import dataclasses
import os
import pathlib

PROC = pathlib.Path("/proc")


@dataclasses.dataclass(frozen=True)
class Process:
    pid: int
    role: str
    started: int  # which tells it from a later one with its pid


def read(pid: int, name: str) -> str:
    """Empty for a process that has gone."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def _stat(pid: int) -> tuple[str, list[str]]:
    name, _, fields = read(pid, "stat").partition("(")[2].rpartition(")")
    return name, fields.split()


def start_time(pid: int) -> int | None:
    fields = _stat(pid)[1]
    return int(fields[19]) if fields else None


def pids() -> list[int]:
    """All in the run's namespace but the run itself."""
    return [int(name) for name in os.listdir(PROC) if name.isdigit() and int(name) != os.getpid()]


def _role(pid: int, name: str, parent: str) -> str:
    if name == "supervisor":
        words = read(pid, "cmdline")
        return "durable" if "--hold" in words else "remote" if "--relay" in words else name
    if name.startswith(("python", "bash", "R")):
        is_template = parent in ("supervisor", "durable", "remote")
        return "template" if is_template else "worker"
    return name.removeprefix("cellar-")


def _is_leak_checker(name: str, fields: list[str], parent: Process) -> bool:
    """LeakSanitizer's tracer is a clone with no exit signal. A kernel makes such clones itself."""
    return (fields[35] == "0" and parent.role not in ("template", "worker")
            and name == _stat(parent.pid)[0])


def descendants(supervisor: int) -> list[Process]:
    children: dict[int, list[tuple[int, str, list[str]]]] = {}
    for pid in pids():
        name, fields = _stat(pid)
        if fields:
            children.setdefault(int(fields[1]), []).append((pid, name, fields))
    found = [Process(supervisor, "supervisor", 0)]
    for parent in found:
        for pid, name, fields in children.pop(parent.pid, []):
            if fields[0] == "Z":
                role = "zombie"
            elif _is_leak_checker(name, fields, parent):
                role = "leak checker"
            else:
                role = _role(pid, name, parent.role)
            found.append(Process(pid, role, int(fields[19])))
    return found[1:]


def descriptors(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(name) for name in os.listdir(PROC / str(pid) / "fd")]
    return []

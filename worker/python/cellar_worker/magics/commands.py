"""Magics that run other programs, and those that set the folder and environment for them."""
from __future__ import annotations

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import IO, Any

from .. import cells, environment, streams
from .calls import Call, Magic

_SECRET_WORDS = "key", "token", "secret", "password"
_PIP_QUERY = re.compile(r"\s*(?:-\S+\s+)*(?:check|freeze|list|show)\b")

_previous_folder: str | None = None


class SList(list[str]):
    """The lines that a command printed."""

    @property
    def s(self) -> str:
        return " ".join(self)

    @property
    def n(self) -> str:
        return "\n".join(self)

    @property
    def l(self) -> list[str]:  # noqa: E741, E743
        return list(self)

    spstr, nlstr = s, n

    def grep(self, pattern: str | Callable[[str], object], prune: bool = False) -> SList:
        if isinstance(pattern, str):
            pattern = re.compile(pattern, re.IGNORECASE).search
        return SList(line for line in self if bool(pattern(line)) != prune)

    def fields(self, *wanted: int) -> list[Any]:
        rows = [line.split() for line in self]
        if not wanted:
            return rows
        picked = ([row[at] for at in wanted if -len(row) <= at < len(row)] for row in rows)
        return SList(" ".join(row) for row in picked if row)


def system(call: Call) -> None:
    """!COMMAND: run it in a shell. Its status is left in _exit_code."""
    _run_in_shell(call.expanded())


def get_output(call: Call) -> SList:
    """NAME = !COMMAND, or %sx COMMAND: the lines that it prints, on either stream."""
    done = subprocess.run([_shell(), "-c", call.expanded()], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    cells.namespace["_exit_code"] = done.returncode
    return SList(done.stdout.decode(errors="replace").splitlines())


def _shell() -> str:
    return shutil.which("bash") or "/bin/sh"


def _run_in_shell(command: str) -> int:
    status = cells.namespace["_exit_code"] = _run([_shell(), "-c", command]).returncode
    return status


def _run(argv: list[str], stdin: IO[bytes] | None = None, keep_stdout: bool = False,
         keep_stderr: bool = False) -> subprocess.CompletedProcess[bytes]:
    """What is not kept goes where print() does, even under %%capture."""
    streams.flush()
    done = subprocess.run(
        argv, stdin=stdin,
        stdout=subprocess.PIPE if keep_stdout or sys.stdout is not sys.__stdout__ else None,
        stderr=subprocess.PIPE if keep_stderr or sys.stderr is not sys.__stderr__ else None)
    if done.stdout and not keep_stdout:
        sys.stdout.write(done.stdout.decode(errors="replace"))
    if done.stderr and not keep_stderr:
        sys.stderr.write(done.stderr.decode(errors="replace"))
    # The program may have installed or written a module.
    environment.notice_installs()
    importlib.invalidate_caches()
    return done


def _alias(command: str) -> Magic:
    def magic(call: Call) -> None:
        _run_in_shell(f"{command} {call.expanded()}")

    magic.__doc__ = f"The same as !{command}"
    return magic


def _script(call: Call) -> None:
    """%%bash, %%sh, %%python or %%script PROGRAM: run the cell with that program.

    --out NAME and --err NAME keep its output in variables. A failure raises CalledProcessError,
    unless --no-raise-error is given.
    """
    flags: dict[str, str] = {}
    program = sys.executable if call.name == "%%python" else call.name.removeprefix("%%")
    argv = [] if program == "script" else [program]
    words = iter(call.words())
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("--out", "--err"):
            flags[flag] = value if equals else next(words, "")
            if not flags[flag].isidentifier():
                call.refuse(f"{flag} needs the name of a variable")
        elif word == "--no-raise-error":
            flags[word] = ""
        elif word == "--bg":
            call.refuse("--bg is not supported; run the cell in the background instead")
        else:
            argv.append(word)
    if not argv or not shutil.which(argv[0]):
        call.refuse(f"there is no program {argv[0]}" if argv else "name a program")

    with tempfile.TemporaryFile() as script:
        script.write((call.body or "").encode())
        script.seek(0)
        done = _run(argv, script, "--out" in flags, "--err" in flags)
    for flag, text in ("--out", done.stdout), ("--err", done.stderr):
        if flag in flags:
            call.globals[flags[flag]] = text.decode(errors="replace")
    if done.returncode and "--no-raise-error" not in flags:
        raise subprocess.CalledProcessError(done.returncode, shlex.join(argv))


def _pip(call: Call) -> None:
    """%pip ARGUMENTS: run this interpreter's pip, which installs into the session's home.

    A failure raises CalledProcessError, except from check, freeze, list and show.
    """
    arguments = call.expanded()
    # In a pipeline the status that counts is pip's, not that of a filter such as grep.
    status = _run_in_shell(
        f"{shlex.quote(sys.executable)} -m pip {arguments}\nexit ${{PIPESTATUS:-$?}}")
    environment.notice_path_files()
    if status and not _PIP_QUERY.match(arguments):
        raise subprocess.CalledProcessError(status, f"pip {arguments}")


def _change_folder(call: Call) -> None:
    """%cd [-q] [FOLDER]: change the working directory. `-` is the one before."""
    global _previous_folder
    folder = call.expanded().strip()
    if quiet := folder.split()[:1] == ["-q"]:
        folder = folder[2:].strip()
    if folder == "-":
        folder = _previous_folder or call.refuse("there is no previous folder")
    elif not os.path.isdir(folder):
        folder = os.path.expanduser(" ".join(call.parse("q")[1]) or "~")
    try:
        before = os.getcwd()
    except FileNotFoundError:
        before = None
    os.chdir(folder)
    _previous_folder = before
    if not quiet:
        print(os.getcwd())


def _working_folder(call: Call) -> str:
    """%pwd: the working directory."""
    return os.getcwd()


def _env(call: Call) -> object:
    """%env, %env NAME, or %env NAME=VALUE: all environment variables, one, or set one."""
    line = call.expanded().strip()
    if not line:
        return {name: "<hidden>" if any(word in name.lower() for word in _SECRET_WORDS) else value
                for name, value in os.environ.items()}
    name, *value = re.split(r"\s*=\s*|\s+", line, maxsplit=1)
    if not name:
        call.refuse("give a name before the =")
    if not value:
        return os.environ[name] if name in os.environ else call.refuse(f"{name} is not set")
    os.environ[name] = value[0]
    print(f"env: {name}={value[0]}")
    return None


MAGICS: dict[str, Magic] = {
    "%sx": get_output, "%system": get_output, "%pip": _pip, "%cd": _change_folder,
    "%pwd": _working_folder, "%env": _env, "%set_env": _env,
    "%ls": _alias("ls -CF"), "%ll": _alias("ls -Fo"),
    **{f"%{name}": _alias(name) for name in ("cat", "cp", "mkdir", "mv", "rm", "rmdir")},
    **{f"%%{name}": _script for name in ("script", "bash", "sh", "python", "python3")},
}

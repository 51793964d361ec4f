"""A shell cell as one command on the gateway. The shell's state passes to the next in a file."""

import contextlib
import threading
import time
from typing import Any

from .base import Failure
from .modal_gateway import Execution, Gateway

Frame = dict[str, Any]

# FOLDER KEEPS, with the cell's own working directory, a NUL and its code as input.
CELL = r"""
_cellar_state=$1/state _cellar_keeps=$2 _cellar_own=" $(compgen -v | tr '\n' ' ')"
_cellar_save() {
    local _cellar_status=$? _cellar_name
    set +eux
    [ -z "$_cellar_cwd" ] || cd -- "$_cellar_before"
    [ -z "$_cellar_keeps" ] || {
        export -p
        while IFS= read -r _cellar_name; do
            case $_cellar_name in _cellar_* | BASH* | FUNCNAME | PIPESTATUS) continue ;; esac
            [[ $_cellar_own == *" $_cellar_name "* ]] || declare -p "$_cellar_name"
        done < <(compgen -v)
        declare -f
        printf 'cd -- %q\n' "$PWD"
    } >|"$_cellar_state.new" && command -p mv -f "$_cellar_state"{.new,}
    return "$_cellar_status"
} 2>/dev/null
cd "$1/session/workspace" || exit
set --
IFS= read -r -d '' _cellar_cwd
_cellar_code=$(cat)
exec </dev/null
. "$_cellar_state" 2>/dev/null
_cellar_before=$PWD
[ -z "$_cellar_cwd" ] || cd -- "$_cellar_cwd" || exit
trap _cellar_save EXIT
eval "$_cellar_code"
_cellar_save
"""

# What a run that was stopped ends with: its exit code and its message.
STOPS = {
    "timeout": (124, "the cell ran out of time"),
    "interrupted": (130, "the cell was interrupted"),
    "aborted": (137, "the cell was ended"),
}


def truncate(text: str, cap: int, style: str) -> str:
    if len(text) <= cap:
        return text
    if style == "end":
        return text[:cap] + "\n... (output truncated)"
    head, omitted = cap * 2 // 5, len(text) - cap
    return f"{text[:head]}\n... ({omitted} characters omitted) ...\n{text[head + omitted:]}"


def error(code: str, message: str) -> Frame:
    return {"ok": False, "error": {"code": code, "message": message}}


class Run:
    """`changed` guards `frames` and `state`, and is notified when either changes."""

    def __init__(self, name: str, request: Frame, options: Frame) -> None:
        self.name, self.code = name, request["code"]
        self.is_background = bool(request.get("background"))
        self.changed = threading.Condition()
        self.frames: list[Frame] = []
        self.guards: list[Frame] = []
        self.state = "running"
        self.exit_code: int | None = None
        self._options = options | request
        self._outcome: Frame = {}
        self._stop = ""
        self._is_stopped = threading.Event()
        self._output = ""
        self._length = 0  # before truncation
        self._seconds = 0.0

    def stop(self, why: str) -> None:
        """`why` is one of STOPS."""
        self._stop = self._stop or why
        self._is_stopped.set()

    def wait(self) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.state != "running")

    def response(self) -> Frame:
        omitted = max(0, self._length - self._options["max_output"])
        return {
            "stdout": self._output, "stderr": "", "omitted": {"stdout": omitted, "stderr": 0},
            "result": None, "result_data": None, "error_lineno": None, "exit_code": self.exit_code,
            "interrupted": self._stop in ("timeout", "interrupted"), "guards": self.guards,
            "run": self.name,
            "usage": {"wall_s": self._seconds, "cpu_s": 0, "peak_rss_kb": 0}, **self._outcome,
        }

    def _note_output(self, output: str) -> None:
        cap = self._options["max_output"]
        if len(output) <= self._length:
            return
        with self.changed:
            if text := output[self._length:cap]:
                frame = {"type": "stream", "seq": len(self.frames), "name": "stdout", "text": text}
                self.frames.append(frame)
            self._output = truncate(output, cap, self._options.get("truncate", "middle"))
            self._length = len(output)
            self.changed.notify_all()

    def _follow(self, execution: Execution) -> int:
        started, timeout = time.monotonic(), self._options["timeout"]
        while execution.status is None:
            self._is_stopped.wait(execution.pause)
            self._seconds = time.monotonic() - started
            if 0 < timeout <= self._seconds:
                self.stop("timeout")
            if self._stop:
                self._cancel(execution)
                continue
            try:
                execution.poll()
            except Failure:
                with contextlib.suppress(Failure):
                    execution.cancel()  # else it would go on beside the next cell
                raise
            self._note_output(execution.output)
        return execution.status

    def _cancel(self, execution: Execution) -> None:
        execution.cancel()
        deadline = time.monotonic() + max(self._options["grace"], 2)
        while execution.status is None:
            if time.monotonic() > deadline:
                raise Failure("the Modal gateway did not end the command when it was asked to")
            time.sleep(execution.pause)
            execution.poll()
            self._note_output(execution.output)

    def perform(self, gateway: Gateway) -> None:
        argv = ["bash", "-c", CELL, "bash", gateway.folder, "" if self.is_background else "yes"]
        content = f"{self._options.get('cwd', '')}\0{self.code}".encode()
        outcome: Frame = {}
        try:
            status = 0 if self._stop else self._follow(gateway.start(argv, content))
            if self._stop:
                status, message = STOPS[self._stop]
                outcome = error(self._stop, message)
            elif status:
                outcome = error("exit_status", f"the cell ended with status {status}")
        except Failure as failure:
            status, outcome = 1, error("backend_failed", str(failure))
        with self.changed:
            self.exit_code, self._outcome = status, outcome
            self.state = "killed" if self._stop else "exited"
            self.changed.notify_all()

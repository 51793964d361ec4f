"""As much of cellar-protocol(7) as a gateway allows: one session, of shell cells and their runs.

The gateway has no pipe to a supervisor, so `connect` stands in for one. Its requests come from the
supervisor here, which has checked their fields.
"""

import configparser
import io
import json
import math
import queue
import secrets
import shlex
import sys
import threading
import time
from collections.abc import Callable

from .base import Failure
from .modal_gateway import Gateway
from .modal_runs import Frame, Run, error

MAX_BACKGROUND_RUNS = 64
KEPT_RUNS = 256
PROMPT_REQUESTS = ("interrupt", "cancel", "attach", "runs", "close", "is_complete")
NO_PROTECTION = {"kind": "protect", "message": "on the Modal gateway, no cell can be undone"}

# FOLDER, with the shell's first state as input
RESET = """
command -v bash >/dev/null || { echo "the image has no bash"; exit 1; }
mkdir -p "$1/session/workspace"
cat >"$1/state"
"""


class Refusal(Exception):
    """The arguments are an error code and a message."""


def _unsupported(what: str) -> Refusal:
    return Refusal("unsupported", f"the Modal gateway runs shell cells only, and has no {what}")


def _in_thread(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Session:
    def __init__(self, gateway: Gateway, settings: str) -> None:
        ini = configparser.ConfigParser(interpolation=None)
        ini.read_string(settings)
        limits = ini["limits"]
        self._language = next(part["language"] for part in ini.values() if "language" in part)
        self._options: Frame = {
            "max_output": int(limits["max_output"]),
            "timeout": float(limits["timeout"]),
            "grace": float(limits["grace"]),
        }
        self._gateway = gateway
        self._is_open = self._has_warned = False
        self._generation = 1
        self._runs: dict[str, Run] = {}
        self._turns: queue.Queue[Callable[[], None]] = queue.Queue()
        self._writing = threading.Lock()
        _in_thread(self._take_turns)

    def _take_turns(self) -> None:
        while True:
            self._turns.get()()

    def _send(self, request: Frame, frame: Frame) -> None:
        line = json.dumps(frame | {"id": request["id"]}, ensure_ascii=False) + "\n"
        with self._writing:
            sys.stdout.buffer.write(line.encode())
            sys.stdout.buffer.flush()

    def _answer(self, request: Frame, work: Callable[[], Frame]) -> None:
        try:
            fields = work()
        except Refusal as refusal:
            fields = error(*refusal.args)
        except Failure as failure:
            fields = error("backend_failed", str(failure))
        self._send(request, {"type": "response", "ok": True, "error": None} | fields)

    def take(self, request: Frame) -> None:
        """What depends on the order of arrival is done now, and what may wait is done elsewhere."""
        request = {key: value for key, value in request.items() if value is not None}
        kind = request["type"]
        try:
            work = self._accept(kind, request)
        except Refusal as refusal:
            fields = error(*refusal.args)
            work = fields.copy
        if kind in PROMPT_REQUESTS:
            _in_thread(self._answer, request, work)
        else:
            self._turns.put(lambda: self._answer(request, work))

    def _accept(self, kind: str, request: Frame) -> Callable[[], Frame]:
        if kind == "open":
            for field in ("protect", "host_functions"):
                if request.get(field):
                    raise _unsupported(field)
            if request.get("undo_steps") is not None:
                raise _unsupported("undo_steps")
            return lambda: self._open(request)
        if kind == "execute":
            return self._accept_cell(request)
        if kind == "attach":
            run = self._find(request)
            return lambda: self._attach(request, run)
        if kind == "runs":
            return self._list_runs
        if kind == "interrupt":
            if not request.get("kill", True):
                raise _unsupported("interrupt that does not kill")
            return self.stop(self._running(background=False)[:1], "interrupted")
        if kind == "cancel":
            run = self._find(request)
            is_current = run in self._running(background=False)[:1]
            return self.stop([run], "interrupted" if is_current else "aborted", is_awaited=True)
        if kind == "restart":
            self.stop(self._running(background=False), "aborted")
            return self._restart
        if kind == "close":
            return self.stop_all()
        raise _unsupported(kind)

    def _running(self, background: bool) -> list[Run]:
        runs = self._runs.values()
        return [run for run in runs if run.state == "running" and run.is_background == background]

    def stop(self, runs: list[Run], why: str, is_awaited: bool = False) -> Callable[[], Frame]:
        """Returns the work for a request that stops runs."""
        def finish() -> Frame:
            for run in runs if is_awaited else []:
                run.wait()
            return {}

        for run in runs:
            run.stop(why)
        return finish

    def stop_all(self) -> Callable[[], Frame]:
        return self.stop(list(self._runs.values()), "aborted", is_awaited=True)

    def _reset(self) -> None:
        variables = self._options.get("env", {}).items()
        state = "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in variables)
        self._gateway.run_script(RESET, self._gateway.folder, stdin=io.BytesIO(state.encode()))

    def _open(self, request: Frame) -> Frame:
        if self._language != "bash":
            raise _unsupported(self._language)
        origin = "live" if self._is_open else "new"
        if not self._is_open:
            self._reset()
            self._is_open = True
        return {
            "session": request.get("session", ""), "origin": origin, "isolation": "backend",
            "generation": self._generation, "epoch": 1,
            "workspace": f"{self._gateway.folder}/session/workspace",
        }

    def _restart(self) -> Frame:
        self._reset()
        self._generation += 1
        return {"generation": self._generation}

    def _find(self, request: Frame) -> Run:
        if request["run"] not in self._runs:
            raise Refusal("unknown_run", f"there is no run {request['run']}")
        return self._runs[request["run"]]

    def _list_runs(self) -> Frame:
        return {"runs": [
            {"run": run.name, "state": run.state, "exit_code": run.exit_code,
             "background": run.is_background}
            for run in list(self._runs.values())
        ]}

    def _accept_cell(self, request: Frame) -> Callable[[], Frame]:
        name = request.get("run") or secrets.token_hex(8)
        is_new = name not in self._runs
        if "\0" in request["code"] + request.get("cwd", ""):
            raise Refusal("bad_request", "a shell cell cannot hold a NUL")
        if is_new:
            if request.get("background") and len(self._running(True)) >= MAX_BACKGROUND_RUNS:
                raise Refusal("limit", f"there are {MAX_BACKGROUND_RUNS} background runs already")
            ended = [run for run in self._runs.values() if run.state != "running"]
            for run in ended[:-KEPT_RUNS]:
                del self._runs[run.name]
            self._runs[name] = Run(name, request, self._options)
            # Not a refusal: the REPL, Jupyter and MCP ask this for every cell.
            if request.get("protect") and not self._has_warned:
                self._runs[name].guards.append(NO_PROTECTION)
                self._has_warned = True
        run = self._runs[name]
        if run.code != request["code"]:
            raise Refusal("exists", f"the run {name} has other code")

        def work() -> Frame:
            if is_new:
                _in_thread(run.perform, self._gateway)
            if request.get("background"):
                return {"run": name}
            return self._attach(request, run, is_streamed=bool(request.get("stream")))

        return work

    def _attach(self, request: Frame, run: Run, is_streamed: bool = True) -> Frame:
        seq, deadline = request.get("from", 0), time.monotonic() + request.get("wait", math.inf)
        while True:
            with run.changed:
                left = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
                run.changed.wait_for(lambda: run.frames[seq:] or run.state != "running", left)
                frames, state, response = run.frames[seq:], run.state, run.response()
            seq += len(frames)
            for frame in frames if is_streamed else []:
                self._send(request, frame)
            if state != "running" or time.monotonic() >= deadline:
                return response | {"state": state, "generation": self._generation}

    def configure(self, opening: Frame) -> None:
        """Takes the session's own options from the first `open`."""
        for key in ("env", "timeout", "max_output", "truncate"):
            if opening.get(key) is not None:
                self._options[key] = opening[key]


class Managed(Gateway):
    def connect(self) -> None:
        frames = (json.loads(line) for line in sys.stdin.buffer)
        if not (first := next(frames, None)):
            return
        session = Session(self, first["settings"])
        try:
            for count, request in enumerate(frames):
                if count == 0:
                    session.configure(request)
                session.take(request)
        finally:
            session.stop_all()()

"""The managed gateway to Modal, with the five calls that docs/backends.md describes."""
import secrets
import subprocess

from .service import Box, Service, Table, in_thread, kill_group

MAX_COMMAND_BYTES = 1 << 16  # from Modal's SDK


class Execution:
    def __init__(self, box, request):
        argv = ["env", "-C", request["cwd"], "sh", "-c", request["command"]]
        self.process = box.start(argv, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        self.output = b""
        self.reader = in_thread(self._read)

    def _read(self):
        with self.process:
            while data := self.process.stdout.read1():
                self.output += data


class Gateway(Service):
    creation = "POST /v1/sandboxes"
    routes = {
        "POST /v1/sandboxes": "create",
        "POST /v1/sandboxes/*/execs": "start",
        "GET /v1/sandboxes/*/execs/*": "poll",
        "POST /v1/sandboxes/*/execs/*/cancel": "cancel",
        "POST /v1/sandboxes/*/terminate": "terminate",
    }

    def __init__(self, root):
        self.executions, self.commands = Table(), []
        self.failing_polls = 0
        self.shows_output_early = True
        super().__init__(root)
        self.keys = {"type": "modal", "mode": "managed", "gateway": self.url}
        self.env = {"CELLAR_MODAL_GATEWAY_TOKEN": self.token}

    def create(self, request):
        key = secrets.token_hex(8)
        self.created.append(request.json())
        self.boxes[key] = Box(self.root, True)
        return 200, {"id": key}

    def start(self, request, sandbox):
        wanted = request.json()
        if len(wanted["command"]) > MAX_COMMAND_BYTES:
            return self.refusal(400, "the command is too long")
        self.commands.append(wanted["command"])
        self.executions[sandbox, wanted["execId"]] = Execution(self.boxes[sandbox], wanted)
        return 200, {}

    def poll(self, _, *key):
        execution = self.executions[key]
        if self.failing_polls:
            self.failing_polls -= 1
            return self.refusal(503, "try again")
        is_running = execution.reader.is_alive()
        output = {"output": execution.output.decode(errors="replace")}
        if is_running:
            return 200, {"status": "running"} | (output if self.shows_output_early else {})
        return 200, {"status": "completed", "returncode": execution.process.returncode} | output

    def cancel(self, _, *key):
        kill_group(self.executions[key].process)
        return 200, {}

    def terminate(self, _, sandbox):
        self.boxes[sandbox].close()
        del self.boxes[sandbox]
        return 200, {}

"""Daytona's API, and the toolbox API of its sandboxes.

Paths and fields are those that @daytona/api-client and @daytona/toolbox-api-client 0.230 share with
Daytona's source at v0.190.0. From that source:

- A session's command is logged a line at a time, each after three bytes that name its stream. The
  log is polled, and sent in chunks that ignore its lines.
- Without X-Daytona-Split-Output the daemon removes those prefixes, and after a chunk that ends in a
  whole prefix it sends that chunk's text again.
- Input gets a newline if it lacks one, and is echoed to the log unless that is suppressed.
- Deleting a session kills its processes.
- DELETE is refused with 409 while a sandbox is changing its state, except in pending_build.
"""
import queue
import re
import subprocess
import time
import uuid

import pytest

from .service import Box, Service, Table, WebSocket, in_thread, kill_group

STDOUT, STDERR = b"\1\1\1", b"\2\2\2"
MISSING_IMAGE = "missing"
POLL_SECONDS = 0.02
CHANGING_STATES = {"creating", "building_snapshot", "pulling_snapshot", "starting", "destroying"}


class Command:
    def __init__(self, box, request):
        self.process = box.start(["bash", "-c", request["command"]])
        self.echoes = not request.get("suppressInputEcho")
        self.log = queue.Queue()
        in_thread(self._finish, [in_thread(self._label, STDOUT, self.process.stdout),
                                 in_thread(self._label, STDERR, self.process.stderr)])

    def _label(self, prefix, pipe):
        with pipe:
            for line in pipe:
                self.log.put(prefix + line.removesuffix(b"\n") + b"\n")

    def _finish(self, labellers):
        for labeller in labellers:
            labeller.join()
        self.process.wait()
        self.log.put(b"")

    def chunks(self, size):
        lines = [None]
        while lines[-1] != b"":
            lines = [self.log.get()]
            time.sleep(POLL_SECONDS)
            lines += [self.log.get() for _ in range(self.log.qsize())]
            text = b"".join(lines)
            yield from (text[at:at + size] for at in range(0, len(text), size))


def combined(chunks):
    kept = b""
    for chunk in chunks:
        text = kept + chunk
        if text.endswith((STDOUT, STDERR)):
            kept = text  # the daemon's fault
        else:
            kept = text[len(text.rstrip(b"\1\2")):]
            text = text.removesuffix(kept)
        if text := text.replace(STDOUT, b"").replace(STDERR, b""):
            yield text


class Daytona(Service):
    creation = "POST /api/sandbox"
    routes = {
        "POST /api/sandbox": "create",
        "GET /api/sandbox/*": "get",
        "DELETE /api/sandbox/*": "delete",
        "POST /toolbox/*/files/bulk-upload": "upload",
        "POST /toolbox/*/process/execute": "execute",
        "POST /toolbox/*/process/session": "create_session",
        "DELETE /toolbox/*/process/session/*": "delete_session",
        "POST /toolbox/*/process/session/*/exec": "start_command",
        "POST /toolbox/*/process/session/*/command/*/input": "send_input",
        "GET /toolbox/*/process/session/*/command/*/logs": "follow",
    }

    def __init__(self, root):
        pytest.importorskip("wsproto")
        pytest.importorskip("websocket")
        self.records, self.sessions = Table(), Table()
        self.chunk_bytes = 1024
        self.first_state = "started"  # in which a sandbox stays until a test changes its record
        super().__init__(root)
        self.keys = {"type": "daytona"}
        self.env = {"DAYTONA_API_URL": self.url + "/api", "DAYTONA_API_KEY": self.token}

    def _find(self, id_or_name):
        ids = (key for key, record in self.records.items() if record["name"] == id_or_name)
        return self.records[next(ids, id_or_name)]

    def create(self, request):
        wanted, key = request.json(), str(uuid.uuid4())
        self.created.append(wanted)
        self.boxes[key] = Box(self.root, not wanted.get("networkBlockAll"))
        record = self.records[key] = {"id": key, "name": wanted.get("name", key),
                                      "state": self.first_state,
                                      "toolboxProxyUrl": self.url + "/toolbox"}
        if wanted.get("buildInfo") == {"dockerfileContent": f"FROM {MISSING_IMAGE}\n"}:
            record |= {"state": "build_failed", "errorReason": "there is no such image"}
        return 200, record | {"state": "creating"}

    def get(self, _, id_or_name):
        return 200, self._find(id_or_name)

    def delete(self, _, id_or_name):
        record = self._find(id_or_name)
        if record["state"] in CHANGING_STATES:
            return self.refusal(409, "Sandbox state change in progress")
        del self.records[record["id"]]
        self.boxes.pop(record["id"]).close()
        return 200, record | {"state": "destroying"}

    def upload(self, request, sandbox):
        boundary = request.headers.get_boundary().encode()
        fields = {}
        for part in (b"\r\n" + request.body).split(b"\r\n--" + boundary)[1:-1]:
            headers, content = part.split(b"\r\n\r\n", 1)
            fields[re.search(rb' name="(.*?)"', headers)[1].decode()] = content
        assert list(fields) == ["files[0].path", "files[0].file"]
        path, content = fields.values()
        self.boxes[sandbox].start(["dd", b"of=" + path]).communicate(content)
        return 200, {}

    def execute(self, request, sandbox):
        process = self.boxes[sandbox].start(["bash"], stderr=subprocess.STDOUT)
        output = process.communicate(request.json()["command"].encode())[0].decode(errors="replace")
        return 200, {"exitCode": process.returncode, "result": output}

    def create_session(self, request, sandbox):
        key = (self.records[sandbox]["id"], request.json()["sessionId"])
        if key in self.sessions:
            return self.refusal(409, "session already exists")
        self.sessions[key] = Table()
        return 201, {}

    def delete_session(self, _, *key):
        for command in self.sessions[key].values():
            kill_group(command.process)
        del self.sessions[key]
        return 200, {}

    def start_command(self, request, sandbox, session):
        assert request.json()["runAsync"]
        key = str(uuid.uuid4())
        self.sessions[sandbox, session][key] = Command(self.boxes[sandbox], request.json())
        return 202, {"cmdId": key}

    def send_input(self, request, sandbox, session, key):
        command = self.sessions[sandbox, session][key]
        if command.process.poll() is not None:
            return self.refusal(410, "command has already completed")
        data = request.json()["data"].removesuffix("\n").encode() + b"\n"
        command.process.stdin.write(data)
        command.process.stdin.flush()
        if command.echoes:
            command.log.put(STDOUT + data)
        return 200, {}

    def follow(self, request, sandbox, session, key):
        assert request.query["follow"] == ["true"]
        chunks = self.sessions[sandbox, session][key].chunks(self.chunk_bytes)
        link = WebSocket(request)
        in_thread(list, link.messages())
        is_split = request.headers["X-Daytona-Split-Output"] == "true"
        for message in chunks if is_split else combined(chunks):
            link.send(message)
        link.close()

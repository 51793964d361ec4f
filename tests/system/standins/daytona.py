"""Daytona's API, and the toolbox API of its sandboxes.

Paths and fields are those of @daytona/api-client and @daytona/toolbox-api-client 0.230, as
@daytona/sdk 0.227 uses them. From the source of Daytona's daemon: a session's command is logged a
line at a time, each after three bytes that name its stream; input gets a newline if it lacks one,
and is echoed to the log unless that is suppressed; and deleting a session kills its processes.
"""
import email
import queue
import subprocess
import uuid

import pytest

from .service import Box, Service, Table, WebSocket, in_thread, kill_group

STDOUT, STDERR = b"\1\1\1", b"\2\2\2"
MISSING_IMAGE = "missing"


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
        self.log.put(None)


class Daytona(Service):
    routes = {
        "POST /api/sandbox": "create",
        "GET /api/sandbox/*": "get",
        "DELETE /api/sandbox/*": "delete",
        "POST /toolbox/*/files/upload-v2": "upload",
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
                                      "state": "started", "toolboxProxyUrl": self.url + "/toolbox"}
        if wanted.get("buildInfo") == {"dockerfileContent": f"FROM {MISSING_IMAGE}\n"}:
            record |= {"state": "build_failed", "errorReason": "there is no such image"}
        return 200, record | {"state": "creating"}

    def get(self, _, id_or_name):
        return 200, self._find(id_or_name)

    def delete(self, _, id_or_name):
        record = self.records.pop(self._find(id_or_name)["id"])
        self.boxes.pop(record["id"]).close()
        return 200, record | {"state": "destroying"}

    def upload(self, request, sandbox):
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        boundary = email.message_from_bytes(head).get_boundary().encode()
        _, part, _ = (b"\r\n" + request.body).split(b"\r\n--" + boundary)
        headers, content = part.split(b"\r\n\r\n", 1)
        assert b'name="file"' in headers
        self.boxes[sandbox].start(["dd", "of=" + request.query["path"][0]]).communicate(content)
        return 200, {}

    def execute(self, request, sandbox):
        argv = ["bash", "-c", request.json()["command"]]
        process = self.boxes[sandbox].start(argv, stderr=subprocess.STDOUT)
        output = process.communicate()[0].decode(errors="replace")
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
        log, link = self.sessions[sandbox, session][key].log, WebSocket(request)
        in_thread(list, link.messages())
        for line in iter(log.get, None):
            # The SDK allows for a message that ends anywhere, even inside a prefix.
            link.send(line[:2])
            link.send(line[2:])
        link.close()

"""A Jupyter front end: jupyter_client, with messages held to jupyter_kernel_test's schemas."""
import collections
import dataclasses
import queue

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_kernel_test.msgspec_v5 import validate_message

from harness import PATIENCE

# The schemas lack comms and the reply to a skipped cell, and take `password` for a number.
UNCHECKED = {"comm_open", "comm_msg", "comm_close", "input_request"}


def install(lab, *flags):
    """Registers the kernels, and returns the folder that holds them."""
    done = lab.cellar("jupyter", "install", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return lab.root / "data/jupyter/kernels"


@dataclasses.dataclass
class Outcome:
    reply: dict
    published: list  # (type, content), between busy and idle

    def all(self, wanted):
        return [content for kind, content in self.published if kind == wanted]

    def text(self, name="stdout"):
        return "".join(part["text"] for part in self.all("stream") if part["name"] == name)

    @property
    def value(self):
        assert self.reply["status"] == "ok", self.reply
        [result] = self.all("execute_result")
        return result["data"]["text/plain"]


class Frontend:
    def __init__(self, lab, name, *flags, cwd=None, **settings):
        kernels = KernelSpecManager(kernel_dirs=[str(install(lab, *flags))])
        # Not TCP: Jupyter picks its ports before they are bound, and tests would race for them.
        self.manager = KernelManager(kernel_name=name, kernel_spec_manager=kernels,
                                     transport="ipc", ip=str(lab.root / "socket"),
                                     connection_file=str(lab.root / "kernel.json"), **settings)
        self._unclaimed = collections.defaultdict(collections.deque)
        self.log = lab.root / "kernel.log"
        self._log = self.log.open("w")
        self.manager.start_kernel(env=lab.env, cwd=str(cwd or lab.workspace), stderr=self._log)
        self.client = self.manager.client()
        # Or else the manager's messages would have the same ids as the client's.
        self.client.session.session = "frontend"
        self.client.start_channels(hb=False)

    @property
    def process(self):
        return self.manager.provisioner.process

    def close(self):
        self.client.stop_channels()
        self.manager.request_shutdown()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.manager.shutdown_kernel(now=True)
            self._log.close()

    def send(self, kind, content, channel="shell", metadata=None, buffers=()):
        message = self.client.session.msg(kind, content, metadata=metadata)
        getattr(self.client, f"{channel}_channel").send(message | {"buffers": list(buffers)})
        return message["msg_id"]

    def receive(self, channel, request):
        """The next message there that follows from the request."""
        while True:
            if unclaimed := self._unclaimed[channel, request]:
                message = unclaimed.popleft()
                if (message["msg_type"] not in UNCHECKED
                        and message["content"].get("status") != "aborted"):
                    validate_message(message)
                return message
            message = getattr(self.client, f"get_{channel}_msg")(timeout=PATIENCE)
            self._unclaimed[channel, message["parent_header"].get("msg_id")].append(message)

    def published(self, request):
        """Yields what the request publishes, up to its idle."""
        while True:
            message = self.receive("iopub", request)
            if message["content"].get("execution_state") == "idle":
                return
            if message["msg_type"] != "status":
                buffers = {"buffers": list(map(bytes, message["buffers"]))}
                yield message["msg_type"], message["content"] | (
                    buffers if message["buffers"] else {})

    def finish(self, request, channel="shell"):
        published = list(self.published(request))
        return Outcome(self.receive(channel, request)["content"], published)

    def run(self, code, **options):
        return self.finish(self.client.execute(code, **options))

    def ask(self, kind, channel="shell", **content):
        return self.finish(self.send(kind, content, channel), channel).reply

    def start(self, code):
        """Sends a cell, and waits until it has printed."""
        request = self.client.execute(code)
        next(kind for kind, _ in self.published(request) if kind == "stream")
        return request

    def await_restart(self):
        """What was sent to the old process is lost, so this asks until the new one answers."""
        while True:
            request = self.client.kernel_info()
            try:
                while self.client.get_iopub_msg(timeout=0.2)["parent_header"].get(
                        "msg_id") != request:
                    pass
                return
            except queue.Empty:
                continue

"""Processes that `spawn` starts, as tests drive them."""
import base64

from harness import ok


def exact_bytes(frames, name="stdout"):
    return b"".join(base64.b64decode(frame["data"]) if "data" in frame else frame["text"].encode()
                    for frame in frames if frame["type"] == "stream" and frame["name"] == name)


class Spawned:
    def __init__(self, session, command=None, **fields):
        self.session = session
        started = ok(session.ask("spawn", command=command, **fields))
        self.run, self.pid = started["run"], started["pid"]
        self._follower = None
        self._unmatched = ""

    def ask(self, kind, **fields):
        return self.session.ask(kind, run=self.run, **fields)

    def send(self, text=None, **fields):
        return ok(self.ask("send", text=text, **fields))

    def expect(self, text):
        """Follows the output until `text` has come, and returns what came before it."""
        client = self.session.client
        self._follower = self._follower or client.send(
            "attach", session=self.session.name, run=self.run)
        while text not in self._unmatched:
            frame = client.frame(self._follower)
            assert frame["type"] != "response", f"ended with no {text!r}: {frame!r:.2000}"
            self._unmatched += frame.get("text", "")
        before, _, self._unmatched = self._unmatched.partition(text)
        return before

    def wait(self):
        return self.ask("attach")

    def row(self):
        return next(row for row in ok(self.session.ask("runs"))["runs"] if row["run"] == self.run)


def output_of(session, command, **fields):
    return ok(Spawned(session, command, **fields).wait())["stdout"]


def guard_messages(response, kind):
    return [guard["message"] for guard in response["guards"] if guard["kind"] == kind]

"""One socket to a supervisor, shared by any number of threads and event loops.

Sending never blocks. A lone caller reads its own answers, which saves waking a thread. Once two
wait at the same time, or an event loop does, a thread reads for everyone.
"""
import collections
import itertools
import json
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

Frame = dict[str, Any]

# Gets a request's frames up to its response, or None if the connection is lost. Must not block.
Receiver = Callable[[Frame | None], object]

_READ_SIZE = 64 * 1024

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


def encode(frame: Frame) -> bytes:
    # Python's escape for a lone surrogate is also JSON's.
    return (_to_json(frame) + "\n").encode(errors="backslashreplace")


class OwnId(str):
    """An id that a request keeps, so that `flow` can name it."""


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(True)  # Whatever socket.setdefaulttimeout() has said.
        self._socket = connected
        self._ids = itertools.count(1)
        self._receivers: dict[int | str, Receiver] = {}
        self._cause = "the supervisor closed the connection"
        self.lost = False
        self.hello: Frame | None = None  # The response, once a session has needed it.

        self._writing = threading.Lock()
        self._backlog: collections.deque[bytes] = collections.deque()
        self._postponed: collections.deque[Frame] = collections.deque()

        self._reading = threading.Lock()
        self._has_reader = False
        self._chunks: list[bytes] = []
        self._lines: collections.deque[bytes] = collections.deque()

    def cause_of_loss(self) -> str:
        return self._cause

    def request(self, frame: Frame, receiver: Receiver | None = None) -> bool:
        """Gives the frame an id, and sends it. False if the connection was lost before that."""
        request_id = frame["id"] = (
            frame["id"] if isinstance(frame.get("id"), OwnId) else next(self._ids))
        line = encode(frame)
        while self._postponed:
            try:
                line = encode({**self._postponed.popleft(), "id": next(self._ids)}) + line
            except IndexError:  # Another thread took the last.
                break
        if receiver:
            self._receivers[request_id] = receiver
        if self.write(line):
            return True
        self._receivers.pop(request_id, None)
        return False

    def postpone(self, frame: Frame) -> None:
        """Sends a request along with the next. It takes no lock, and so suits a finalizer."""
        self._postponed.append(frame)

    def write(self, line: bytes) -> bool:
        if self.lost:
            return False
        with self._writing:
            if self._backlog:
                self._backlog.append(line)
                return True
            try:
                sent = self._socket.send(line, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            except BlockingIOError:
                sent = 0
            except OSError:
                # The supervisor's last frames are still to be read by their waiters.
                self.lost = True
                return False
            if sent < len(line):
                self._backlog.append(line[sent:])
                threading.Thread(target=self._write_backlog, name="cellar", daemon=True).start()
        return True

    def _write_backlog(self) -> None:
        while True:
            try:
                self._socket.sendall(self._backlog[0], socket.MSG_NOSIGNAL)
            except OSError:
                self.lost = True
            with self._writing:
                self._backlog.popleft()
                if not self._backlog:
                    return

    def wait(self, inbox: "queue.SimpleQueue[Frame | None]") -> Frame | None:
        """The next frame of a request whose receiver is `inbox.put`."""
        if not self._has_reader and inbox.empty():
            if self._reading.acquire(blocking=False):
                try:
                    while inbox.empty() and self._read():
                        pass
                finally:
                    self._reading.release()
            else:
                self.start_reader()
        return inbox.get()

    def start_reader(self) -> None:
        with self._writing:
            if not self._has_reader:
                threading.Thread(target=self._read_all, name="cellar", daemon=True).start()
                self._has_reader = True

    def _read_all(self) -> None:
        with self._reading:
            while self._read():
                pass

    def _read(self) -> bool:
        """Delivers a frame, or reads some more. False at the end."""
        try:
            if self._lines:
                self._deliver(_from_json(self._lines.popleft().decode())[0])
                return True
            # One call, so that no KeyboardInterrupt can come between reading and keeping.
            self._chunks.extend(map(self._socket.recv, (_READ_SIZE,)))
            if b"\n" in self._chunks[-1]:
                *lines, rest = b"".join(self._chunks).split(b"\n")
                self._chunks, self._lines = [rest], collections.deque(lines)
                return True
            if self._chunks[-1]:
                return True
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            self._cause = f"the supervisor sent a frame that cannot be read: {error}"
        except OSError as error:
            if error.errno is None:  # Not the socket's, but a signal handler's.
                raise
        self._hang_up()
        return False

    def _deliver(self, frame: Frame) -> None:
        request_id = frame.get("id", 0)
        if frame["type"] != "response":
            receiver = self._receivers.get(request_id)
        else:
            receiver = self._receivers.pop(request_id, None)
        if receiver:
            receiver(frame)
        elif request_id is None and frame.get("error"):
            self._cause = frame["error"]["message"]  # It refuses the connection itself.

    def _hang_up(self) -> None:
        self.lost = True
        try:
            self._socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass  # It is down already.
        for request_id in list(self._receivers):
            if receiver := self._receivers.pop(request_id, None):
                receiver(None)

    def close(self) -> None:
        """Fails every pending request. The descriptor is closed when this object is freed."""
        self._cause = "the connection was closed"
        self._hang_up()

    def disown(self) -> None:
        """In the child of a fork, leaves the socket to the parent."""
        self._cause = "the connection belongs to the process that this one was forked from"
        self._writing = threading.Lock()
        self.lost = True
        self._socket.close()

    def __del__(self) -> None:
        self._socket.close()

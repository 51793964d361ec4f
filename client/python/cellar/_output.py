"""The output of a process, from its arrival until the program reads it."""
import _thread
import binascii
import codecs
import collections
import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterator

from ._connection import Connection, Frame, OwnId
from ._errors import Error, disconnected, warn_of_guards
from ._exchange import Arrival, Exchange, Plan, checked

# With this much unread, the process waits for an open iterator.
_PAUSE_BYTES = 4 * 1024 * 1024
# As in the supervisor. Past this, the oldest output is dropped.
_KEPT_BYTES = 32 * 1024 * 1024
# Taking a line copies the rest of its piece.
_PIECE_CHARS = 8192

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class Output:
    """Attaches at the first read. Frames come in the connection's thread; one other reads."""

    def __init__(self, attach: Callable[[int], Exchange]) -> None:
        self._attach = attach
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._id = ""
        self._next_seq = 0
        self._arrived: collections.deque[tuple[str, bytes]] = collections.deque()
        self._size = 0
        self._guards: list[Frame] = []
        self._has_gap = self._is_paused = self._was_lost = False
        self._response: Frame | None = None
        self._iterators: set[object] = set()
        self._wakers: list[Callable[[], object]] = []

        # The reader's own. Bytes that are not UTF-8 are surrogates here, so none is lost.
        self._decoded: collections.deque[tuple[str, str]] = collections.deque()
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("surrogateescape")
                          for name in ("stdout", "stderr")}

    def _receive(self, frame: Frame | None) -> None:
        with self._lock:
            if frame is None:
                self._was_lost = True
            elif frame["type"] == "response":
                self._response = frame
            elif "seq" in frame:
                self._keep(frame)
            wakers, self._wakers = self._wakers, []
        self._regulate()
        for wake in wakers:
            wake()

    def _keep(self, frame: Frame) -> None:
        if frame["seq"] != self._next_seq or frame.get("skipped"):
            self._arrived.clear()
            self._size, self._has_gap = 0, True
        self._next_seq = frame["seq"] + 1
        if frame["type"] == "guard":
            self._guards.append(frame)
        if frame["type"] != "stream":
            return
        data = binascii.a2b_base64(frame["data"]) if "data" in frame else frame["text"].encode()
        self._arrived.append((frame["name"], data))
        self._size += len(data)
        while self._size > _KEPT_BYTES and not self._iterators:
            self._size -= len(self._arrived.popleft()[1])
            self._has_gap = True

    def _regulate(self) -> None:
        with self._lock:
            limit = _PAUSE_BYTES // 2 if self._is_paused else _PAUSE_BYTES
            pauses = bool(self._iterators) and self._size > limit
            if pauses != self._is_paused and self._connection:
                self._is_paused = pauses
                self._connection.request({"type": "flow", "prefix": self._id, "paused": pauses})

    @contextlib.contextmanager
    def iterating(self) -> Iterator[None]:
        self._iterators.add(token := object())
        try:
            yield
        finally:
            self._iterators.discard(token)
            # The garbage collector may get here in a thread that holds any lock.
            if self._is_paused:
                with contextlib.suppress(RuntimeError):  # The interpreter is exiting.
                    _thread.start_new_thread(self._regulate, ())

    def _has_news(self) -> bool:
        return bool(self._arrived or self._response or self._was_lost or self._has_gap)

    def _subscribe(self, wake: Callable[[], object]) -> None:
        if not self._connection:
            exchange = self._attach(self._next_seq)
            self._id = exchange.request["id"] = OwnId(os.urandom(8).hex())
            self._connection = exchange.route(exchange.request, self._receive)
            # Or the process would wait whenever this program is busy with something else.
            self._connection.start_reader()
        with self._lock:
            if not self._has_news():
                self._wakers = [wake]
                return
        wake()

    def _next(self, deadline: float | None) -> Plan[tuple[str, bytes] | None]:
        """A stream's name and its next bytes, or None at the end. TimeoutError at the deadline."""
        while not self._has_news():
            seconds = None if deadline is None else max(deadline - time.monotonic(), 0)
            yield Arrival(self._subscribe, seconds)
            if not self._has_news() and deadline is not None and time.monotonic() >= deadline:
                raise TimeoutError
        with self._lock:
            guards, self._guards = self._guards, []
        warn_of_guards({"guards": guards}, {"network"})
        with self._lock:
            has_gap, self._has_gap = self._has_gap, False
            piece = self._arrived.popleft() if self._arrived and not has_gap else None
            self._size -= len(piece[1]) if piece else 0
        if has_gap:
            raise Error("limit", "some of the process's output is no longer kept; iterate over it "
                                 "sooner, or write it to a file. The next read goes on after that")
        self._regulate()
        if piece:
            return piece
        if self._response and "exit_code" in self._response:
            return None
        connection, response = self._connection, self._response
        self._connection, self._response = None, None
        self._was_lost = self._is_paused = False
        if response:
            checked(response)
        raise disconnected(connection.cause_of_loss() if connection else "the connection was lost")

    def _decode_more(self, deadline: float | None) -> Plan[bool]:
        """False at the end."""
        piece = yield from self._next(deadline)
        texts = ([(piece[0], self._decoders[piece[0]].decode(piece[1]))] if piece else
                 [(name, decoder.decode(b"", True)) for name, decoder in self._decoders.items()])
        self._decoded += [(name, text[start:start + _PIECE_CHARS]) for name, text in texts
                          for start in range(0, len(text), _PIECE_CHARS)]
        return bool(piece) or any(text for _, text in texts)

    def _take(self, count: int) -> str:
        parts = []
        while count:
            name, text = self._decoded.popleft()
            parts.append(text[:count])
            if len(text) > count:
                self._decoded.appendleft((name, text[count:]))
            count -= len(parts[-1])
        return _readable("".join(parts))

    def read_bytes(self, stream: str) -> Plan[bytes]:
        """The next bytes of one stream, or none at the end."""
        while self._decoded:
            name, text = self._decoded.popleft()
            if name == stream:
                return text.encode(errors="surrogateescape")
        held = self._decoders[stream].getstate()[0]
        self._decoders[stream].reset()
        while not held and (piece := (yield from self._next(None))):
            held = piece[1] if piece[0] == stream else b""
        return held

    def read_text(self) -> Plan[str]:
        """The next text of either stream, or none at the end."""
        while not self._decoded and (yield from self._decode_more(None)):
            pass
        return self._take(len(self._decoded[0][1])) if self._decoded else ""

    def read_line(self) -> Plan[str]:
        count = index = 0
        while count < _KEPT_BYTES:
            if index < len(self._decoded):
                text = self._decoded[index][1]
                if end := text.find("\n") + 1:
                    return self._take(count + end)
                count, index = count + len(text), index + 1
            elif not (yield from self._decode_more(None)):
                break
        return self._take(count)

    def expect(self, pattern: re.Pattern[str], timeout: float | None) -> Plan[re.Match[str]]:
        """Takes the text up to the end of the first match. After a failure, it has taken none."""
        deadline = None if timeout is None else time.monotonic() + timeout
        is_late = False
        while True:
            text = _readable("".join(piece for _, piece in self._decoded))
            if found := pattern.search(text):
                self._take(found.end())
                return found
            try:
                if len(text) > _KEPT_BYTES:
                    code, cause = "limit", f"{_KEPT_BYTES} characters have come"
                elif is_late:
                    raise TimeoutError
                elif (yield from self._decode_more(deadline)):
                    for _ in range(len(self._arrived)):
                        yield from self._decode_more(0)
                    is_late = deadline is not None and time.monotonic() > deadline
                    continue
                else:
                    code, cause = "aborted", "the process has ended"
            except TimeoutError:
                code, cause = "timeout", f"{timeout} seconds have passed"
            raise Error(code, f"{cause} without {pattern.pattern!r}; the unread output ends with "
                              f"{text[-500:]!r}")


def _readable(text: str) -> str:
    return text if text.isascii() else _NOT_UTF8.sub("\ufffd", text)

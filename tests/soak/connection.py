"""A connection that holds the supervisor to its two promises.

Every request gets one response, and nothing after it. Every text that a cell is given has a mark,
<<SESSION:N>>, which may come back only in the answer to a request about that session or its forks.
"""
import asyncio
import collections
import itertools
import json
import pathlib
import re
import socket
import time
from collections.abc import Callable
from typing import Any

import sanitizer_reports

from .record import Record, Failure

Frame = dict[str, Any]
Listener = Callable[[Frame], None]

MARK = re.compile(rb"<<([\w-]+):\d+>>")

_ids = itertools.count(1)


def new_id() -> int:
    """No two connections share one, so a frame on the wrong connection is noticed."""
    return next(_ids)


def encode(frame: Frame) -> bytes:
    return json.dumps(frame).encode() + b"\n"


class Exchange:
    """A request that has been sent, and the frames that have come for it."""

    def __init__(self, line: bytes, owners: frozenset[str], listener: Listener | None) -> None:
        self.summary = line[:300]
        self.owners = owners
        self.listener = listener
        self.sent = time.monotonic()
        self.frames: list[Frame] = []
        self.response: asyncio.Future[Frame] = asyncio.get_running_loop().create_future()


class Connection(asyncio.Protocol):
    def __init__(self, record: Record) -> None:
        self._record = record
        self._open: dict[int, Exchange] = {}
        self._nameless: collections.deque[Exchange] = collections.deque()
        self._input = bytearray()
        self._may_end = False
        self._ended = asyncio.Event()

    @classmethod
    async def connect(cls, path: pathlib.Path, record: Record) -> "Connection":
        # Blocking, which with room in the backlog is at once.
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(path))
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: cls(record), sock=sock))[1]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._watch()

    def _watch(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(1, self._watch)
        overdue = time.monotonic() - self._record.patience
        for key in [key for key, exchange in self._open.items() if exchange.sent < overdue]:
            self._give_up(self._open.pop(key))
        while self._nameless and self._nameless[0].sent < overdue:
            self._give_up(self._nameless.popleft())

    def _give_up(self, exchange: Exchange) -> None:
        self._record.fault(f"no response to {exchange.summary!r}")
        exchange.response.set_result({"ok": False, "error": {"code": "none", "message": "none"}})

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._may_end or self._input:
            self._record.fault(f"the supervisor hung up: {exc}, {self._input[:200]!r}")
        self._timer.cancel()
        for exchange in [*self._open.values(), *self._nameless]:
            self._give_up(exchange)
        self._open.clear()
        self._nameless.clear()
        self._ended.set()

    def data_received(self, data: bytes) -> None:
        self._input += data
        if b"\n" in data:
            *lines, self._input = self._input.split(b"\n")
            for line in lines:
                self._take(bytes(line))

    def _take(self, line: bytes) -> None:
        try:
            frame = json.loads(line.decode())
            key, is_last = frame["id"], frame["type"] == "response"
        except (ValueError, KeyError, TypeError):
            self._record.fault(f"not a frame: {line[:500]!r}")
            return
        exchange = next(iter(self._nameless), None) if key is None else self._open.get(key)
        if not exchange:
            self._record.fault(f"a frame for no open request: {line[:500]!r}")
            return
        if strangers := {name.decode() for name in MARK.findall(line)} - exchange.owners:
            self._record.fault(f"output of {sorted(strangers)} went to {exchange.summary!r}")
        if b"rror: " in line or b"ERROR: " in line:
            if sanitizer_reports.REPORT.search(line.decode()):
                self._record.fault(f"a sanitizer's report: {line!r}")
        if not is_last:
            exchange.frames.append(frame)
            if exchange.listener:
                exchange.listener(frame)
            return
        if key is None:
            self._nameless.popleft()
        else:
            del self._open[key]
        self._record.answered += 1
        exchange.response.set_result(frame)

    def write(self, data: bytes) -> None:
        """For what is no request, and gets no response."""
        if not self._may_end:
            self._transport.write(data)

    def send_line(self, key: int | None, line: bytes, owners: frozenset[str] = frozenset(),
                  listener: Listener | None = None) -> Exchange:
        """`key` is the id that the response must have."""
        if self._ended.is_set():
            raise Failure("the connection has ended")
        exchange = Exchange(line, owners, listener)
        if key is None:
            self._nameless.append(exchange)
        else:
            self._open[key] = exchange
        self._record.sent += 1
        self._transport.write(line)
        return exchange

    def send(self, kind: str, owners: frozenset[str] = frozenset(),
             listener: Listener | None = None, /, **fields: Any) -> Exchange:
        key = new_id()
        return self.send_line(key, encode({"type": kind, "id": key, **fields}), owners, listener)

    async def ask(self, kind: str, /, **fields: Any) -> Frame:
        return await self.send(kind, **fields).response

    def is_waiting(self) -> bool:
        return bool(self._open)

    async def stop_reading(self, seconds: float) -> None:
        self._transport.pause_reading()
        await asyncio.sleep(seconds)
        self._transport.resume_reading()

    async def finish(self) -> None:
        """Stops sending, and reads to the end, so that a late second response is noticed too."""
        if not self._may_end:
            self._may_end = True
            self._transport.write_eof()
        try:
            await asyncio.wait_for(self._ended.wait(), self._record.patience)
        except asyncio.TimeoutError:
            self._record.fault("the supervisor kept a finished connection open")
            self._transport.abort()

    def vanish(self) -> None:
        self._record.abandoned += len(self._open) + len(self._nameless)
        self._open.clear()
        self._nameless.clear()
        self._input.clear()
        self._may_end = True
        self._transport.abort()

"""A proxy that plants a fault between the clients and the supervisor, to show that it is found."""
import asyncio
import contextlib
import pathlib

from .testbed import MAX_FRAME_BYTES
from .connection import MARK

PLANTS = {
    "drop": "loses a response",
    "repeat": "sends a response twice",
    "misroute": "gives a session the output of another",
    "hoard": "keeps connections open, with their sessions and half a frame",
}
HOARDED_CONNECTIONS = 4


class Proxy:
    def __init__(self, plant: str, target: pathlib.Path) -> None:
        self._plant, self._target = plant, target
        self.is_armed = False
        self._first_output = b""
        self._hoard: list[asyncio.StreamWriter] = []
        self._serving: list[asyncio.Task[None] | None] = []

    async def listen(self, path: pathlib.Path) -> None:
        self._server = await asyncio.start_unix_server(self._serve, path)

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        # Once the client has half closed, nothing else keeps this task from being collected.
        self._serving.append(asyncio.current_task())
        frames, supervisor = await asyncio.open_unix_connection(self._target, limit=MAX_FRAME_BYTES)
        sending = asyncio.create_task(self._pass_requests(requests, supervisor))
        with contextlib.closing(client), contextlib.closing(supervisor):
            with contextlib.suppress(OSError):
                while line := await frames.readline():
                    client.write(self._spoil(line))
                    await client.drain()
        await sending

    @staticmethod
    async def _pass_requests(requests: asyncio.StreamReader, to: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await requests.read(1 << 16):
                to.write(data)
        with contextlib.suppress(OSError):
            to.write_eof()

    def _spoil(self, line: bytes) -> bytes:
        mark = MARK.search(line)
        if not mark or not line.startswith(b'{"type":"response"'):
            return line
        self._first_output = self._first_output or mark[0]
        if not self.is_armed:
            return line
        self.is_armed = False
        if self._plant == "hoard":
            self._hoarding = asyncio.create_task(self._start_hoard())
        return {"drop": b"", "repeat": line * 2,
                "misroute": line.replace(mark[0], self._first_output)}.get(self._plant, line)

    async def _start_hoard(self) -> None:
        for _ in range(HOARDED_CONNECTIONS):
            _, writer = await asyncio.open_unix_connection(self._target)
            writer.write(b'{"type":"open","id":1}\n' + b"x" * (MAX_FRAME_BYTES - 1))
            self._hoard.append(writer)

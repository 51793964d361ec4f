"""Input for a process or a cell, in pieces that fit any frame cap."""
import binascii
from collections.abc import Iterator

from ._connection import Connection, Frame, Receiver
from ._exchange import Route

_PIECE_BYTES = 512 * 1024


def pieces(text: str | bytes, data: bytes, eof: bool) -> Iterator[Frame]:
    """The fields of each `send`."""
    if not isinstance(text, (str, bytes, bytearray)):
        raise TypeError(f"input must be str or bytes, not {type(text).__name__}; read a file first")
    whole = memoryview((text.encode() if isinstance(text, str) else text) + data)
    return ({"data": binascii.b2a_base64(whole[start:start + _PIECE_BYTES], newline=False).decode(),
             "eof": eof and start + _PIECE_BYTES >= len(whole)}
            for start in range(0, len(whole) or 1, _PIECE_BYTES))


def feeding(route: Route, run: Frame, content: str | bytes) -> Route:
    """A route that follows a cell's request with its input, each piece when the last is taken."""
    rest = pieces(content, b"", eof=True)

    def send(frame: Frame, receiver: Receiver | None) -> Connection:
        connection = route(frame, receiver)

        def go_on(response: Frame | None) -> None:
            if response and response["ok"]:
                if fields := next(rest, None):
                    connection.request({"type": "send", **run, **fields}, go_on)
            # A cell need not read all its input, and one that was refused has no run.
            elif response and response["error"]["code"] not in ("aborted", "unknown_run"):
                connection.request({"type": "cancel", **run})
                if receiver:
                    receiver(response)

        go_on({"ok": True})
        return connection

    return send

"""One request, from its sending to its response, apart from how it is waited for."""
import queue
import threading
from collections.abc import Callable, Coroutine, Generator, Mapping
from typing import Any, Protocol, TypeVar

from ._connection import Connection, Frame, Receiver, encode
from ._errors import disconnected, error_from
from ._events import Event, Screen, event_from

T = TypeVar("T")


class Route(Protocol):
    def __call__(self, frame: Frame, receiver: Receiver | None) -> Connection:
        """Sends a request, and gives the connection that took it."""


class Question:
    """A cell's call of a host function, or its read of a line."""

    def __init__(self, frame: Frame, function: Callable[..., Any] | None) -> None:
        self._call = frame["call"]
        self._wants_line = frame["type"] == "input_request"
        self._name = frame.get("name")
        self.function = function or self._refuse
        self.args: list[Any] = (
            [frame["prompt"], frame["password"]] if self._wants_line else frame["args"])
        self.kwargs: dict[str, Any] = frame.get("kwargs", {})

    def _refuse(self, /, *args: object, **kwargs: object) -> None:
        if not self._wants_line:
            raise LookupError(f"this client has no host function {self._name!r}")

    def answer(self, value: object) -> bytes:
        if not self._wants_line:
            return encode({"type": "host_response", "call": self._call, "result": value})
        if value is not None and not isinstance(value, str):
            raise TypeError(f"on_input must give a str or None, not {type(value).__name__}")
        return encode({"type": "input_response", "call": self._call, "text": value})

    def failure(self, error: Exception) -> bytes:
        """A host function's exception goes to the cell, and on_input's to the caller."""
        if not self._wants_line:
            return encode({"type": "host_response", "call": self._call,
                           "error": f"{type(error).__name__}: {error}"})
        if isinstance(error, EOFError):
            return self.answer(None)
        raise error


class Exchange:
    # What to send if the caller gives up before the response.
    retraction: Frame | None = None
    on_event: Callable[[Event], object] | None = None
    on_input: Callable[[str, bool], object] | None = None
    host_functions: Mapping[str, Callable[..., Any]] = {}
    screen: Screen | None = None

    def __init__(self, route: Route, request: Frame) -> None:
        self.route = route
        self.request = request

    def interpret(self, frame: Frame) -> Event | Question | None:
        """What a frame before the response asks of the caller."""
        if frame["type"] == "host_call":
            return Question(frame, self.host_functions.get(frame["name"]))
        if frame["type"] == "input_request":
            return Question(frame, self.on_input)
        event = event_from(frame)
        if event and self.screen:
            self.screen.show(event)
        return event

    def abandon(self, connection: Connection) -> None:
        if self.retraction:
            connection.request(self.retraction)

    def wait(self) -> Frame:
        """Sends the request, and blocks until its response. Callbacks run in this thread."""
        inbox: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        connection = self.route(self.request, inbox.put)
        try:
            while frame := connection.wait(inbox):
                if frame["type"] == "response":
                    return frame
                news = self.interpret(frame)
                if isinstance(news, Question):
                    connection.write(_answer(news))
                elif news and self.on_event:
                    self.on_event(news)
        except BaseException:
            self.abandon(connection)
            raise
        raise disconnected(connection.cause_of_loss())


def _answer(question: Question) -> bytes:
    try:
        value = question.function(*question.args, **question.kwargs)
        if isinstance(value, Coroutine):
            import asyncio
            value = asyncio.run(value)
        return question.answer(value)
    except Exception as error:
        return question.failure(error)


class Arrival:
    """Waits, for at most `seconds`, until another thread calls what `subscribe` was given."""

    def __init__(self, subscribe: Callable[[Callable[[], object]], None],
                 seconds: float | None) -> None:
        self.subscribe = subscribe
        self.seconds = seconds

    def wait(self) -> Frame:
        woken = threading.Event()
        self.subscribe(woken.set)
        woken.wait(self.seconds)
        return {}


# An operation, written once for both kinds of session: it yields requests, and is sent responses.
Plan = Generator[Exchange | Arrival, Frame, T]


def checked(response: Frame) -> Frame:
    if not response["ok"]:
        raise error_from(response["error"])
    return response

"""A call from a cell to its client, against a cell's own round trip."""
import json

from . import product
from .measure import Report, median_of, median_seconds, seconds

CALLS = 2000


def run(report: Report) -> None:
    with product.serve() as supervisor:
        connection = supervisor.connect()
        session = connection.open(host_functions=["f"])

        def calls() -> None:
            connection.send("execute", session=session, code=f"for _ in range({CALLS}): host.f(1)")
            while (frame := connection.read())["type"] == "host_call":
                answer = {"type": "host_response", "call": frame["call"], "result": 2}
                connection.socket.sendall(json.dumps(answer).encode() + b"\n")
            if not frame["ok"]:
                raise RuntimeError(frame["error"])

        report.within("a host call", median_of(5, lambda: seconds(calls) / CALLS),
                      "a cell's round trip",
                      median_seconds(5000, lambda: connection.run(session, "x=1")), 1.5)

"""A backend's helper that misbehaves on request.

Its section's keys: `folder`, where it notes each operation in the file `log`, and for any operation
`on_OPERATION = STATUS`, `hang`, `wait` for the file `go` there, even if it is told to end, or
`outage`, to fail until that file exists. Once connected, it runs each cell as its own code, with
`send` and `respond` to make frames. A cell may put other code in `handlers`, by the type of
request. With the file `late`, it answers `open` only after the next `runs`.
"""
import json
import os
import signal
import sys
import time


def send(kind, **fields):
    print(json.dumps({"type": kind, "id": request["id"], **fields}), flush=True)


def respond(**fields):
    send("response", **{"ok": True, "error": None, **fields})


def next_id():
    """The id that the same client's next request has on this link."""
    client, number = request["id"].split(":")
    return f"{client}:{int(number) + 1}"


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.alarm(60)
    signal.pause()


def wait():
    signal.alarm(60)
    while not os.path.exists(folder + "/go"):
        time.sleep(0.005)
    signal.alarm(0)


operation = sys.argv[1]
folder = os.environ["CELLAR_BACKEND_FOLDER"]
order = os.environ.get(f"CELLAR_BACKEND_ON_{operation.upper()}")
handlers = {}
if order == "wait":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
with open(folder + "/log", "a") as log:
    print(operation, os.environ["CELLAR_INSTANCE"], os.getpid(), file=log)

if order == "wait":
    wait()
    order = None
if order == "outage":
    order = None if os.path.exists(folder + "/go") else "1"
if order == "hang":
    signal.alarm(60)
    signal.pause()
elif order:
    print("noise\n" * 10_000 + "the engine said no", file=sys.stderr)
    sys.exit(int(order))
elif operation == "connect":
    for request in map(json.loads, sys.stdin):
        if request["type"] == "execute":
            exec(request["code"])
        elif request["type"] in handlers:
            exec(handlers[request["type"]])
        elif request["type"] == "open" and os.path.exists(folder + "/late"):
            opening = request["id"]
            handlers["runs"] = "respond(runs=[]); respond(id=opening); handlers.clear()"
        elif request["type"] == "open":
            respond(session=request["session"], origin="new", generation=1, isolation="none")
        elif "id" in request:
            respond()
else:
    print(os.environ.get("CELLAR_BACKEND_ID", "an-id").strip())

"""Clients that misbehave: bad frames, sudden departures, and races for one name."""
import asyncio

from ..languages import PYTHON, fill
from ..outcomes import expect, same
from ..testbed import MAX_FRAME_BYTES
from ..session import Session
from ..connection import Frame, encode, new_id
from .registry import action, named

NAMELESS = [b"{", b"[]", b"nonsense", b"\xff\xfe", b'{"type":"hello"}', b'{"id":{}}', b"[" * 500]
MALFORMED = [
    (b'{"id":ID,"type":"nonsense"}', "unknown_type"),
    (b'{"id":ID}', "bad_request"),
    (b'{"id":ID,"type":"hello","extra":1}', "bad_request"),
    (b'{"id":ID,"type":"execute","session":7,"code":""}', "bad_request"),
    (b'{"id":ID,"type":"execute","session":"nobody","code":""}', "no_session"),
    (b'{"id":ID,"type":"open","session":"../up"}', "bad_request"),
    (b'{"id":ID,"type":"open","kernel":"nonsense"}', "no_kernel"),
    (b'{"id":ID,"type":"hello","type":"hello"}', "bad_request"),
]

# Any client may do anything to these, so the last word on them is the runner's.
COMMON_NAMES = ["common-a", "common-b", "common-c"]


@action(15)
async def bad_frames(session: Session) -> None:
    key, (line, code) = new_id(), session.rng.choice(MALFORMED)
    malformed = session.connection.send_line(key, line.replace(b"ID", b"%d" % key) + b"\r\n\n")
    nameless = session.connection.send_line(None, session.rng.choice(NAMELESS) + b"\n")
    expect(await malformed.response, code)
    expect(await nameless.response, "bad_request")


@action(0.2)
async def oversized_frame(session: Session) -> None:
    key = new_id()
    line = b'{"type":"execute","code":"%s","id":%d}\n' % (b"x" * MAX_FRAME_BYTES, key)
    expect(await session.connection.send_line(key, line).response, "frame_too_large")


@action(1, named)
async def vanish_mid_frame(session: Session) -> None:
    rng, language, connection = session.rng, session.language, await session.client.connect()
    choices: list[tuple[str, Frame]] = [
        ("execute", {"code": fill(language.flood, 300_000), "stream": True}),
        ("execute", {"code": language.read, "stdin": True}),
        ("execute", {"code": language.wait, "timeout": 0.02}),
        ("inspect", {}), ("fork", {}),
    ]
    if rng.random() < 0.5:
        connection.send("open", kernel=session.options()["kernel"])
    for kind, fields in rng.sample(choices, rng.randrange(4)):
        connection.send(kind, session.owners, session=session.name, **fields)
    # Once this is answered, all of those are in the session's queue.
    await connection.ask("hello")
    last = encode({"type": "close", "id": 0, "session": session.name})
    connection.write(last[:rng.randrange(1, len(last) - 1)])
    await asyncio.sleep(rng.choice([0, 0.01]) * rng.random())
    connection.vanish()
    await session.check_held()


@action(2, named)
async def half_close(session: Session) -> None:
    mark, connection = session.mark(), await session.client.connect()
    exchange = connection.send("execute", session.owners, session=session.name,
                               code=fill(session.language.say, mark))
    await connection.finish()
    same((await session.finish(exchange))["stdout"], mark + "\n")


@action(1)
async def race(session: Session) -> None:
    """Any answer will do, so long as there is one."""
    rng, owners = session.rng, frozenset(["common"])
    say = fill(PYTHON.say, "<<common:0>>")
    choices: list[tuple[str, Frame]] = [
        ("open", {}), ("open", {"durable": True}), ("open", {"kernel": "python-remote"}),
        ("open", {"takeover": True}), ("execute", {"code": say}),
        ("execute", {"code": say, "protect": True}), ("execute", {"code": say, "run": "r"}),
        ("execute", {"code": say, "background": True}), ("execute", {"code": PYTHON.crash}),
        ("execute", {"code": PYTHON.wait, "timeout": 0.02}), ("attach", {"run": "r"}),
        ("cancel", {"run": "r"}), ("snapshot", {"files": True}), ("undo", {}), ("inspect", {}),
        ("fork", {"name": rng.choice(COMMON_NAMES)}), ("checkpoint", {}), ("history", {}),
        ("tool", {"tool": "list_dir", "arguments": {"path": "."}}),
        ("interrupt", {}), ("restart", {}), ("close", {"keep": True}), ("close", {}),
    ]
    name, exchanges = rng.choice(COMMON_NAMES), []
    for kind, fields in [rng.choice(choices[:4]), *rng.choices(choices, k=rng.randint(1, 8))]:
        exchanges.append(session.connection.send(kind, owners, session=name, **fields))
        await asyncio.sleep(rng.choice([0, 0, 0.01]) * rng.random())
    for exchange in exchanges:
        await exchange.response

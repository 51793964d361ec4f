"""Clients that misbehave: bad frames, sudden departures, and races for one name."""
import asyncio

from ..languages import PYTHON, fill
from ..outcomes import expect, same
from ..rig import MAX_FRAME_BYTES
from ..session import Session
from ..wire import Frame, encode, new_id
from .repertoire import act, named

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

# Any client may do anything to these, so the last word on them is the conductor's.
COMMON_NAMES = ["common-a", "common-b", "common-c"]


@act(15)
async def bad_frames(session: Session) -> None:
    key, (line, code) = new_id(), session.dice.choice(MALFORMED)
    malformed = session.wire.send_line(key, line.replace(b"ID", b"%d" % key) + b"\r\n\n")
    nameless = session.wire.send_line(None, session.dice.choice(NAMELESS) + b"\n")
    expect(await malformed.response, code)
    expect(await nameless.response, "bad_request")


@act(0.2)
async def oversized_frame(session: Session) -> None:
    key = new_id()
    line = b'{"type":"execute","code":"%s","id":%d}\n' % (b"x" * MAX_FRAME_BYTES, key)
    expect(await session.wire.send_line(key, line).response, "frame_too_large")


@act(1, named)
async def vanish_mid_frame(session: Session) -> None:
    dice, language, wire = session.dice, session.language, await session.client.connect()
    choices: list[tuple[str, Frame]] = [
        ("execute", {"code": fill(language.flood, 300_000), "stream": True}),
        ("execute", {"code": language.read, "stdin": True}),
        ("execute", {"code": language.wait, "timeout": 0.02}),
        ("inspect", {}), ("fork", {}),
    ]
    if dice.random() < 0.5:
        wire.send("open", kernel=session.options()["kernel"])
    for kind, fields in dice.sample(choices, dice.randrange(4)):
        wire.send(kind, session.owners, session=session.name, **fields)
    # Once this is answered, all of those are in the session's queue.
    await wire.ask("hello")
    last = encode({"type": "close", "id": 0, "session": session.name})
    wire.write(last[:dice.randrange(1, len(last) - 1)])
    await asyncio.sleep(dice.choice([0, 0.01]) * dice.random())
    wire.vanish()
    await session.check_held()


@act(2, named)
async def half_close(session: Session) -> None:
    mark, wire = session.mark(), await session.client.connect()
    exchange = wire.send("execute", session.owners, session=session.name,
                         code=fill(session.language.say, mark))
    await wire.finish()
    same((await session.finish(exchange))["stdout"], mark + "\n")


@act(1)
async def race(session: Session) -> None:
    """Any answer will do, so long as there is one."""
    dice, owners = session.dice, frozenset(["common"])
    say = fill(PYTHON.say, "<<common:0>>")
    choices: list[tuple[str, Frame]] = [
        ("open", {}), ("open", {"durable": True}), ("open", {"kernel": "python-far"}),
        ("open", {"takeover": True}), ("execute", {"code": say}),
        ("execute", {"code": say, "protect": True}), ("execute", {"code": say, "run": "r"}),
        ("execute", {"code": say, "background": True}), ("execute", {"code": PYTHON.crash}),
        ("execute", {"code": PYTHON.wait, "timeout": 0.02}), ("attach", {"run": "r"}),
        ("cancel", {"run": "r"}), ("snapshot", {"files": True}), ("undo", {}), ("inspect", {}),
        ("fork", {"name": dice.choice(COMMON_NAMES)}), ("checkpoint", {}), ("history", {}),
        ("tool", {"tool": "list_dir", "arguments": {"path": "."}}),
        ("interrupt", {}), ("restart", {}), ("close", {"keep": True}), ("close", {}),
    ]
    name, exchanges = dice.choice(COMMON_NAMES), []
    for kind, fields in [dice.choice(choices[:4]), *dice.choices(choices, k=dice.randint(1, 8))]:
        exchanges.append(session.wire.send(kind, owners, session=name, **fields))
        await asyncio.sleep(dice.choice([0, 0, 0.01]) * dice.random())
    for exchange in exchanges:
        await exchange.response

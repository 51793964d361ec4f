"""What reaches out of a session: input, host functions, tools, approvals and documents."""
from ..languages import BASH, PYTHON, fill
from ..outcomes import expect, same, within
from ..record import Excusable
from ..testbed import DOCUMENT
from ..session import Session
from ..connection import Frame, encode
from .registry import action, not_remote, not_r, python


@action(10, lambda kind: kind.language is not BASH)
async def typed_input(session: Session) -> None:
    mark = session.mark()

    def answer(frame: Frame) -> None:
        session.connection.write(
            encode({"type": "input_response", "call": frame["call"], "text": mark}))

    exchange = session.start(session.language.read, answer, stdin=True)
    response = await exchange.response
    if not exchange.frames and "stdout" in response:
        raise Excusable("the cell could not ask for input")
    within(mark, (await session.finish(exchange))["stdout"])


@action(10, not_r)
async def host_function(session: Session) -> None:
    marks = [session.mark() for _ in range(session.rng.randint(1, 4))]

    def answer(frame: Frame) -> None:
        session.connection.write(
            encode({"type": "host_response", "call": frame["call"], "result": frame["args"][0]}))

    if session.language is PYTHON:
        code = f"import asyncio\nprint(*await asyncio.gather(*map(echo, {marks})))"
    else:
        code = " && ".join(f"host echo '[\"{mark}\"]'" for mark in marks)
    response = await session.finish(session.start(code, answer), None, "exit_status")
    if not response["ok"]:
        raise Excusable(f"host: {response['stderr']}")
    same(response["stdout"].replace('"', "").split(), marks)


async def use(session: Session, tool: str, **arguments: str) -> Frame:
    return dict((await session.ask("tool", tool=tool, arguments=arguments))["result"])


@action(1)
async def file_tools(session: Session) -> None:
    old, new = session.mark(), session.mark()
    await use(session, "write_file", path="note", content=old)
    await use(session, "edit_file", path="note", old=old, new=new)
    same((await use(session, "read_file", path="note"))["content"], new)
    within("'note'", await use(session, "list_dir", path="."))
    refused = session.send("tool", tool="read_file", arguments={"path": ".env"})
    expect(await refused.response, "secret_path")


@action(1, python)
async def tool_in_a_cell(session: Session) -> None:
    mark = session.mark()
    response = await session.run(f"host.tool('write_file', path='note', content={mark!r})\n"
                                 "host.tool('read_file', path='note')['content']")
    same(response["result"], repr(mark))


@action(0.7, not_remote)
async def approval(session: Session) -> None:
    decision = session.rng.choice(["approve", "deny"])

    def settle(frame: Frame) -> None:
        session.client.admin.send(decision, approval=frame["approval"])

    exchange = session.send("tool", settle, tool="web_download", arguments={
        "url": f"{session.client.testbed.url}/{session.tag}", "path": "page"})
    expect(await exchange.response, None if decision == "approve" else "denied")
    if decision == "approve":
        same((await use(session, "read_file", path="page"))["content"], f"<<{session.tag}:0>>")


@action(10, python, lambda kind: kind.has_documents)
async def documents(session: Session) -> None:
    response = await session.run(
        "[hit] = await search('fox')\n"
        "with open(f'/documents/{hit[\"document_id\"]}/content.txt') as file: print(file.read())")
    same(response["stdout"], DOCUMENT + "\n")


@action(2, lambda kind: kind.language is BASH)
async def shell_exit(session: Session) -> None:
    mark = session.mark()
    exchange = session.start(fill(BASH.say, mark) + "; export held; exit 3")
    response = await session.finish(exchange, "exit_status")
    same((response["stdout"], response["exit_code"]), (mark + "\n", 3))
    await session.check_held()

"""Allowed and refused hosts, secrets, and forwarded ports. Every server is the soak's own."""
import asyncio
import contextlib

from ..connection import Frame
from ..outcomes import same, within
from ..record import Excusable, Failure
from ..session import Session
from ..testbed import SECRET
from .cells import streamed
from .processes import spawned
from .registry import action, has_network, not_remote

SERVE_ONCE = """
import socket, sys
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], "listening")
    server.accept()[0].sendall(sys.argv[1].encode())
"""


async def curl(session: Session, url: str) -> Frame:
    """Each way to fail is also what a killed or stopped proxy leads to."""
    command = f'curl --silent --fail --max-time 20 -H "Authorization: $TOKEN" {url}/{session.tag}'
    async with spawned(session, command=command) as process:
        return await process.await_end(None, "exit_status")


@action(8, has_network)
async def allowed_host(session: Session) -> None:
    response = await curl(session, session.client.testbed.url)
    if SECRET in response["stdout"]:
        raise Failure(f"the secret was not masked: {response!r}")
    if not response["ok"] or not response["stdout"].endswith("\n"):
        raise Excusable("the download was cut off")
    within(f"<<{session.tag}:0>> authorized as ", response["stdout"])


@action(4, has_network)
async def refused_host(session: Session) -> None:
    url = session.client.testbed.refused_url
    response = await curl(session, url)
    same((response["ok"], response["stdout"]), (False, ""))
    if not any(url.removeprefix("http://") in guard["message"] for guard in response["guards"]):
        raise Excusable("the refusal was not reported")


@action(0.7, not_remote)
async def forward(session: Session) -> None:
    mark, received = session.mark(), b""
    async with spawned(session, argv=["python3", "-ISuc", SERVE_ONCE, mark]) as process:
        await process.await_output("listening")
        port = int(streamed(process.follower, "stdout").split()[0])
        host_port = (await session.ask("forward", port=port))["host_port"]
        with contextlib.suppress(OSError, asyncio.TimeoutError):
            reader, writer = await asyncio.open_connection("127.0.0.1", host_port)
            with contextlib.closing(writer):
                received = await asyncio.wait_for(reader.read(), 20)
    if not received:
        raise Excusable("the connection was cut off")
    same(received.decode(), mark)

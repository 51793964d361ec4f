"""What the tests of a session's hosts, secrets and ports share."""
import pytest

import processes
import tool_calls
from harness import ok
from spawning import guard_messages

# `get` honours the proxy variables, and `get_directly` is a client that knows nothing of them.
CLIENT = """
import os, socket, urllib.request as u
def get(url, opener=None, **headers):
    return (opener or u.build_opener()).open(u.Request(url, headers=headers)).read().decode()
def get_directly(url, **headers):
    return get(url, u.build_opener(u.ProxyHandler({})), **headers)
"""

both_kinds = pytest.mark.parametrize("durable", [False, True], ids=["local", "durable"])


def start(supervisor, durable=False, session="a", **fields):
    opened = supervisor.open(session=session, durable=durable, **fields)
    ok(opened.run(CLIENT))
    return opened


def fetch(session, url, how="get", **options):
    return session.run(f"print(end={how}({url!r}))", **options)


def page(session, url, how="get", **options):
    response = ok(fetch(session, url, how, **options))
    assert response["guards"] == []
    return response["stdout"]


def refusal(session, url, how="get", **options):
    """The message of the one guard on a cell that must fail."""
    response = fetch(session, url, how, **options)
    assert response["error"]["code"] == "exception", response["error"]
    message, = guard_messages(response, "network")
    return message


def grant(lab, name, mode="auto", **keys):
    tool_calls.grant(lab, name, "open_network", mode, paths=(), **keys)


def decisions(lab):
    return [record for record in tool_calls.records(lab) if record.get("tool") == "open_network"]


def helpers(supervisor, name):
    return [pid for pid in supervisor.descendants()
            if processes.name(pid) == name and processes.is_alive(pid)]


def secret(hosts, value="the-real-value", name="TOKEN"):
    return {"name": name, "value": value, "hosts": hosts}

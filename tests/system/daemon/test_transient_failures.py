"""Nothing is left behind when a helper process dies, or descriptors run out for a moment."""
import contextlib
import os
import resource
import signal

import pytest

import common
import harness
import processes
from harness import Session, fails, ok, wait_until


def janitors(supervisor):
    """Only the resident, which has the scratch folder as an argument."""
    return [pid for pid in supervisor.descendants() if processes.parent(pid) == supervisor.pid
            and any(word.endswith("/janitor") for word in processes.arguments(pid)[:-1])]


def replace_janitor(supervisor):
    [old] = janitors(supervisor)
    os.kill(old, signal.SIGKILL)
    [new] = wait_until(lambda: set(janitors(supervisor)) - {old}, "there is another janitor")
    return new


def with_a_file(client):
    session = client.open()
    ok(session.run("open('litter', 'w').close()"))
    return session


@contextlib.contextmanager
def no_descriptors(supervisor):
    limits = resource.prlimit(supervisor.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(supervisor.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(supervisor.pid, resource.RLIMIT_NOFILE, limits)


def test_a_removal_outlasts_the_janitor_that_had_it(lab, supervisor, client):
    session, [janitor] = with_a_file(client), janitors(supervisor)
    kernel = common.pid_of(session)
    os.kill(janitor, signal.SIGSTOP)
    closing = client.send("close", session=session.name)
    common.await_gone([kernel, processes.parent(kernel)])
    ok(client.ask("hello"))
    with no_descriptors(supervisor):
        os.kill(janitor, signal.SIGKILL)
        wait_until(lambda: "janitor has died" in supervisor.log(), "that is noticed")
    ok(client.response(closing))
    assert not list(lab.home.rglob("litter"))


def test_a_second_janitor_clears_up_after_a_killed_supervisor(lab, supervisor, client):
    with_a_file(client)
    janitor = replace_janitor(supervisor)
    ok(client.ask("hello"))
    supervisor.stop(signal.SIGKILL)
    common.await_gone([janitor])
    assert not list(lab.home.rglob("litter"))


@pytest.mark.measures_memory
def test_the_memory_of_a_busy_spell_is_given_back(supervisor, client):
    def resident_mib(pid):
        return processes.status_kib(pid, "RssAnon") / 1024

    before, busy = resident_mib(supervisor.pid), client.open(session="busy")
    for _ in range(60):
        ok(busy.run("print('x' * 100_000)", stream=True))
        # Each leaves something in the heap above that output.
        supervisor.connect().ask("hello")
    assert resident_mib(supervisor.pid) > before + 5
    assert resident_mib(replace_janitor(supervisor)) < 1
    ok(busy.ask("close"))
    wait_until(lambda: resident_mib(supervisor.pid) < before + 2, "it is given back")


def test_stopping_a_durable_supervisor_does_not_stop_the_main_one(lab, client):
    session = client.open(session="a", durable=True)
    cell = session.start_running(common.ENDLESS)
    assert harness.stop_durable_supervisors(lab.home / "run/held") == 1
    fails(session.finish(cell), "kernel_died", "told to stop")


def test_a_durable_fork_is_not_lost_for_want_of_a_descriptor(supervisor, client):
    session = client.open(session="a", durable=True)
    ok(session.run("x = 1"))
    with no_descriptors(supervisor):
        fork = Session(client, ok(session.ask("fork", name="b")))
    assert fork.value("x") == "1"


def test_a_durable_supervisor_is_not_given_up_for_want_of_a_descriptor(lab, supervisor, client):
    client.open(session="a", durable=True)
    with no_descriptors(supervisor):
        assert not client.ask("open", session="b", durable=True)["ok"]
    client.open(session="b", durable=True)
    assert len(list(lab.home.glob("durable/*"))) == 1

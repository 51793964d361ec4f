"""The docker backend under Docker's own client, and what each client's configuration can do."""
import json

import pytest

import backends
import engines
import test_backends
from harness import fails, ok

PROXY = "http://me:hunter2@proxy.invalid:3128"


@pytest.fixture(scope="module")
def engine():
    with backends.running(engines.Docker) as started:
        # The same engine, at an address that the clients take for another machine's.
        started.far_address = f"tcp://127.0.0.1:{engines.free_port()}"
        started.serve(started.far_address)
        started.run(started.docker, "context", "create", "far", "--docker",
                    f"host={started.far_address}")
        yield started


class TestBackend(test_backends.BackendTests):
    # Podman 4.3's service cannot parse a mount with a comma or a quote, nor this client's `commit`.
    awkward_folder = "a b"
    test_keep_resumes_or_is_refused = None

    def owner(self, session, path):
        """Nor does it say that it is rootless, so it stands for an engine that maps no ids."""
        return int(session.stdout(f"stat -c %u {path.name}"))


@pytest.fixture
def configure(engine):
    """Changes Docker's config.json until the end of the test."""
    path = engine.root / "docker/config.json"
    before = path.read_text()
    yield lambda **keys: path.write_text(json.dumps(json.loads(before) | keys))
    path.write_text(before)


@pytest.fixture
def connect(lab, monkeypatch, engine):
    def connect(command=engine.docker, arguments="", **env):
        section = engine.section.replace(f"command = {engine.docker}", f"command = {command}")
        with pytest.MonkeyPatch.context() as briefly:
            briefly.setattr(engine, "env", engine.env | env)
            supervisor = backends.serve(lab, monkeypatch, engine, section=section + arguments)
        return supervisor.connect()
    return connect


def environment_of_container(session):
    return session.stdout("tr '\\0' '\\n' </proc/1/environ; env").split("\n")


def test_dockers_proxies_stay_outside_unless_they_are_given(configure, connect):
    keys = "httpProxy", "httpsProxy", "ftpProxy", "allProxy", "noProxy"
    configure(proxies={"default": dict.fromkeys(keys, PROXY)})
    client = connect(arguments=", --env=https_proxy=given", ftp_proxy=PROXY)
    variables = environment_of_container(client.open(kernel="farsh"))
    assert "https_proxy=given" in variables and "hunter2" not in str(variables)


def test_podman_passes_on_none_of_our_environment(connect, engine):
    # Podman 4.3 ignores env_host here, though containers.conf(5) has it.
    settings = engine.write("containers.conf", "[containers]\nenv_host = true\nhttp_proxy = true\n")
    client = connect(engine.podman, CONTAINERS_CONF=str(settings), ftp_proxy=PROXY)
    variables = environment_of_container(client.open(kernel="farsh"))
    assert "container=podman" in variables and "hunter2" not in str(variables)


def test_podman_is_known_under_dockers_name(connect, engine):
    link = engine.root / "as/docker"
    engine.run("mkdir", "as")
    link.symlink_to(engines.program("podman"))
    script = engine.podman.read_text().replace(engines.program("podman"), str(link))
    client = connect(engine.write("renamed", script, 0o700), ftp_proxy=PROXY)
    assert "hunter2" not in str(environment_of_container(client.open(kernel="farsh")))


def test_another_client_gets_neither_podmans_flags_nor_dockers_contexts(lab, connect, engine):
    """Like nerdctl, this one takes Docker's flags, and has no command `context`."""
    command = engine.write("nerdctl", f"""#!/bin/sh
        case $1 in
        --version) echo nerdctl version 2.1.0 ;;
        context) exit 1 ;;
        *) exec {engine.docker} "$@" ;;
        esac""", 0o700)
    client = connect(command)
    name = ok(open_in_workspace(lab, client))["session"]
    assert ok(client.ask("execute", session=name, code="cat given"))["stdout"] == "hello"


def open_in_workspace(lab, client):
    lab.write("given", "hello")
    return client.ask("open", kernel="farsh", workspace=str(lab.workspace))


@pytest.mark.parametrize("way", ["currentContext", "DOCKER_CONTEXT", "DOCKER_HOST", "flag",
                                 "CONTAINER_HOST", "containers.conf"])
def test_a_remote_engine_is_not_taken_for_local(lab, engine, configure, connect, way):
    podman, address = engines.program("podman"), engine.far_address
    if way == "currentContext":
        configure(currentContext="far")
    wrapper = engine.write("wrapper", f'#!/bin/sh\nexec {engine.docker} -c far "$@"', 0o700)
    settings = engine.write("remote.conf", f"""
        [engine]
        remote = true
        active_service = "far"
        [engine.service_destinations.far]
        uri = "{address}"
        """)
    client = connect(**{
        "currentContext": {},
        "DOCKER_CONTEXT": {way: "far"},
        "DOCKER_HOST": {way: address},
        "flag": {"command": wrapper},
        "CONTAINER_HOST": {"command": podman, way: address},
        "containers.conf": {"command": podman, "CONTAINERS_CONF": str(settings)},
    }[way])
    fails(open_in_workspace(lab, client), "unsupported", "the engine is on another machine")


@pytest.mark.parametrize("variable", ["DOCKER_HOST", "CONTAINER_HOST"])
def test_a_local_socket_overrides_a_remote_context(lab, engine, configure, connect, variable):
    configure(currentContext="far")
    command = engine.docker if variable == "DOCKER_HOST" else engines.program("podman")
    client = connect(command, **{variable: engine.address})
    name = ok(open_in_workspace(lab, client))["session"]
    assert ok(client.ask("execute", session=name, code="cat given"))["stdout"] == "hello"


def test_a_remote_engine_gets_the_bundle_and_is_found_after_a_change_of_context(
        engine, configure, connect):
    configure(currentContext="far")
    session = connect().open(kernel="farsh")
    assert session.stdout("ls /opt; ls /var/tmp/cellar") == "bundles\nsandbox\n"
    configure(currentContext="no-such-context")
    assert "guards" not in ok(session.ask("close"))
    assert not engine.leftovers()

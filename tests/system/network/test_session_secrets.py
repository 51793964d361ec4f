"""`secrets`: cells use a value, over TLS too, and it is kept nowhere."""
import signal

import pytest

import mock_backend
import processes
import sites
from harness import Session, encode, fails, ok
from networking import CLIENT, both_kinds, secret, start
from spawning import guard_messages

VALUE = "the-real-value"


@pytest.fixture
def api(lab):
    authority = sites.Authority(lab.root / "authority")
    lab.env["SSL_CERT_FILE"] = str(authority.certificate)
    with sites.Site(address="127.0.0.2", tls=authority.server("127.0.0.2")) as site:
        yield site


def use(session, site):
    ok(session.run(f"{CLIENT}\nget({site.url!r}, Authorization=os.environ.get('TOKEN', 'none'))"))
    return site.heard()[-1]


@both_kinds
def test_every_kernel_of_the_sandbox_uses_it_and_it_is_kept_nowhere(lab, api, durable):
    supervisor = lab.serve()
    session = start(supervisor, durable, secrets=[secret([api.at])])
    assert session.opened["secrets"] == [{"name": "TOKEN", "hosts": [api.at]}]
    assert use(session, api) == VALUE
    for isolate in False, True:
        assert use(Session(session.client, ok(session.ask("fork", isolate=isolate))), api) == VALUE
    ok(session.ask("restart"))
    assert use(session, api) == VALUE
    assert use(start(supervisor, session="b", share="a", secrets=[secret([api.at])]), api) == VALUE
    checkpoint = ok(session.ask("checkpoint"))["checkpoint"]
    fork = Session(session.client, ok(session.ask("fork", checkpoint=checkpoint)))
    assert use(fork, api) == VALUE

    assert VALUE not in session.stdout("print(os.environ)") + supervisor.log()
    assert session.value("'PRIVATE KEY' in open(os.environ['SSL_CERT_FILE']).read()") == "False"
    for path in lab.home.rglob("*"):
        assert not path.is_file() or VALUE.encode() not in path.read_bytes(), path
    for pid in supervisor.descendants():
        assert VALUE not in " ".join(processes.arguments(pid))


def test_each_sandbox_has_its_own_authority(lab, api):
    client = lab.serve().connect()
    code = "hash(open(__import__('os').environ['SSL_CERT_FILE']).read())"
    assert len({client.open(secrets=[secret([api.at])]).value(code) for _ in range(4)}) == 4


@both_kinds
def test_a_second_open_must_agree_and_a_resumed_session_asks_for_the_value(lab, api, durable):
    session = start(lab.serve(), durable, secrets=[secret([api.at])])
    placeholder = session.value("os.environ['TOKEN']")
    ok(session.ask("open", secrets=[secret([api.at])]))
    for given, saying in [(secret([api.at], "another"), "has another value"),
                          (secret(["npm"]), "is not for registry.npmjs.org"),
                          (secret([api.at], name="MORE"), "without the secret MORE")]:
        fails(session.ask("open", secrets=[given]), "exists", saying)

    ok(session.ask("close", keep=True))
    message, = guard_messages(ok(session.ask("open")), "network")
    assert f"--secret TOKEN@{api.at}" in message
    assert use(session, api) == "none"
    ok(session.ask("close", keep=True))
    assert ok(session.ask("open", secrets=[secret([api.at], "a-new-value")]))["guards"] == []
    assert use(session, api) == "a-new-value"
    assert session.value("os.environ['TOKEN']") == placeholder


def test_an_adopted_session_keeps_its_secret(lab, api):
    supervisor = lab.serve()
    start(supervisor, True, secrets=[secret([api.at])])
    supervisor.stop(signal.SIGKILL)
    supervisor = lab.serve()
    assert use(start(supervisor, True), api) == VALUE
    assert use(start(supervisor, session="b", share="a", secrets=[secret([api.at])]), api) == VALUE


def test_a_value_that_pass_env_would_show_is_refused(lab):
    lab.env["TOKEN"] = VALUE
    client = lab.serve(config="[sandbox]\npass_env = TOKEN").connect()
    fails(client.ask("open", secrets=[secret(["npm"])]), "bad_request", "pass_env")


def test_a_value_inside_a_variable_is_refused_unless_it_is_short(client):
    fails(client.ask("open", secrets=[secret(["npm"])], env={"HEADER": f"Bearer {VALUE}"}),
          "bad_request", "variable HEADER")
    ok(client.ask("open", secrets=[secret(["npm"], "postgres")], env={"DATA": "/srv/postgresql"}))


def test_a_second_open_takes_no_value_to_a_backend(lab):
    session = mock_backend.serve(lab).open(session="a", kernel="far")
    for fields in {"secrets": [secret(["npm"])]}, {"allow_hosts": ["npm"]}:
        fails(session.ask("open", **fields), "unsupported", "on a backend")
    ok(session.ask("open"))


def test_a_close_overtakes_the_making_of_the_authority(client):
    opening = client.request("open", session="a", secrets=[secret(["npm"])])
    closing = client.request("close", session="a")
    client.write(b"".join(map(encode, [opening, closing])))
    fails(client.response(opening["id"]), "aborted")
    ok(client.response(closing["id"]))
    assert client.sessions() == {}

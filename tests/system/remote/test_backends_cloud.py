"""The kubernetes, daytona and modal backends, against the stand-ins in standins/."""
import os
import pathlib
import shutil
import signal

import pytest

import test_backends
from harness import BUILD, CELLAR, fails, is_sanitized, ok, wait_until
from standins.rig import Rig, StandIn, forget_accounts

HELPER = ["python3", "-I", BUILD / "lib/cellar/backends/main.py"]
PIPED = ["kubernetes", "daytona", "modal"]
SECRETS = {"daytona": "DAYTONA_API_KEY", "modal": "MODAL_TOKEN_SECRET",
           "gateway": "CELLAR_MODAL_GATEWAY_TOKEN"}

# The first test to need a client installs it.
pytestmark = pytest.mark.time_limit(240)


def skip_if_sanitized():
    if is_sanitized():
        pytest.skip("the bundle is not made of sanitized programs")


@pytest.fixture
def rig(request, lab):
    if request.param in PIPED:
        skip_if_sanitized()
    made = Rig(lab, request.param)
    yield made
    made.close()


def on(*kinds):
    return pytest.mark.parametrize("rig", kinds, indirect=True)


def command_lines():
    for path in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield path.read_bytes()
        except OSError:
            pass


class TestBackend(test_backends.BackendTests):
    @pytest.fixture(scope="class", params=PIPED)
    def engine(self, request):
        skip_if_sanitized()
        with StandIn(request.param) as started:
            yield started

    @pytest.fixture(autouse=True)
    def no_accounts(self, lab):
        forget_accounts(lab.env)


@on(*PIPED)
def test_a_session_has_no_network_or_credential_and_outlasts_a_cut(rig):
    session = rig.serve().open(kernel="py")
    ok(session.run("import os, time; open('kept', 'w').close()"))
    assert session.stdout(f"print({'é☃' * 50_000!r}, '\\1\\2')") == "é☃" * 50_000 + " \1\2\n"
    network = "/proc/self/ns/net"
    assert session.value(f"os.readlink({network!r})") != repr(os.readlink(network))
    assert rig.service.token not in session.value("dict(os.environ)")
    assert not any(rig.service.token.encode() in line for line in command_lines())

    running = session.start_running("time.sleep(60)")
    rig.service.cut_links()
    fails(session.finish(running), "backend_failed")
    assert session.value("import os; os.path.exists('kept')") == "True"


@on("gateway")
def test_nothing_is_left_by_a_supervisor_that_is_killed(rig):
    supervisor = rig.serve()
    supervisor.open(kernel="sh", network="host")
    assert rig.service.sandboxes()
    supervisor.stop(signal.SIGKILL)
    wait_until(lambda: not rig.service.sandboxes(), "the sandbox is destroyed")


def helper_environment(rig):
    env = rig.lab.env | {"CELLAR_INSTANCE": "cellar-0123456789abcdef", "CELLAR_NETWORK": "host",
                         "CELLAR_PREFIX": str(BUILD)}
    keys = rig.service.keys
    return env | {f"CELLAR_BACKEND_{key.upper()}": str(value) for key, value in keys.items()}


@on(*PIPED, "gateway")
def test_a_sandbox_is_destroyed_without_its_id_and_twice(rig, lab):
    env = helper_environment(rig)
    for operation, count in ("create", 1), ("destroy", 0), ("destroy", 0):
        done = lab.run(*HELPER, operation, env=env)
        assert (done.returncode, done.stderr) == (0, "")
        assert len(rig.service.sandboxes()) == count


@on(*PIPED, "gateway")
def test_a_sandbox_that_appears_after_its_helper_was_killed_is_destroyed(rig, lab):
    env, service = helper_environment(rig), rig.service
    service.delay_creation()
    create = lab.spawn(*HELPER, "create", env=env, start_new_session=True)
    wait_until(service.was_asked_to_create, "the request has arrived")
    os.killpg(create.pid, signal.SIGKILL)
    destroy = lab.spawn(*HELPER, "destroy", env=env)
    if rig.kind != "gateway":  # which cannot be asked without an id
        wait_until(service.was_asked_to_delete, "destroy has found nothing")
    service.allow_creation()
    wait_until(service.has_created, "the request has taken effect")
    assert (destroy.wait(), service.sandboxes()) == (0, [])
    assert not list((lab.root / "cache/cellar/creating").iterdir())


@on(*PIPED, "gateway")
def test_a_service_that_was_never_reached_has_nothing_to_destroy(rig, lab):
    env = helper_environment(rig)
    if rig.kind == "kubernetes":
        rig.service.use_context("no-such-context")
    else:
        env[SECRETS[rig.kind]] = "wrong-0123456789"
    statuses = [lab.run(*HELPER, operation, env=env).returncode
                for operation in ("create", "destroy", "destroy")]
    # The last stands for a sandbox that does exist, and must not be taken for deleted.
    assert statuses == [1, 0, int(rig.kind != "gateway")]


@on("daytona")
def test_an_interrupt_while_daytona_builds_leaves_nothing(rig, lab):
    rig.service.first_state = "building_snapshot"
    (lab.root / "config/cellar").mkdir(parents=True)
    (lab.root / "config/cellar/cellar.conf").write_text(rig.config())
    command = lab.spawn(CELLAR, "exec", "-k", "sh", "true")
    [record] = wait_until(lambda: list(rig.service.records.values()), "it is being built")
    command.send_signal(signal.SIGINT)
    command.wait()
    wait_until(lambda: sum(line.startswith("DELETE") for line in rig.service.asked) > 5,
               "the refusals outlast the supervisor's own attempts")
    record["state"] = "started"
    wait_until(lambda: not rig.service.sandboxes(), "the sandbox is destroyed")


@on("daytona")
@pytest.mark.parametrize("chunk_bytes", [1, 7])
def test_frames_are_whole_wherever_daytona_ends_a_message(rig, chunk_bytes):
    rig.service.chunk_bytes = chunk_bytes
    session = rig.serve().open(kernel="py")
    texts = ["é" * length + "x" * (length % 3) for length in range(1, 30)]
    cells = [session.start(f"print({text!r}, end='')", stream=True) for text in texts]
    assert [ok(session.finish(cell))["stdout"] for cell in cells] == texts


@on("gateway")
def test_a_host_workspace_is_refused(rig, lab):
    response = rig.serve().connect().ask("open", kernel="sh", workspace=str(lab.workspace))
    fails(response, "unsupported", "cannot access host workspace path")
    assert not rig.service.sandboxes()


@on(*PIPED)
def test_an_image_that_cannot_be_had_is_explained(rig):
    saying = "ImagePullBackOff" if rig.kind == "kubernetes" else "there is no such image"
    fails(rig.serve(image="missing").connect().ask("open", kernel="sh"), "backend_failed", saying)
    wait_until(lambda: not rig.service.sandboxes(), "the sandbox is destroyed")


@on(*SECRETS)
def test_a_refused_credential_is_not_repeated(rig, lab):
    lab.env[SECRETS[rig.kind]] = "wrong-0123456789"
    supervisor = rig.serve()
    response = supervisor.connect().ask("open", kernel="sh", network="host")
    fails(response, "backend_failed", "is not valid")
    assert "wrong-0123456789" not in str(response) + supervisor.log()


@on(*SECRETS)
def test_a_missing_credential_is_named(rig, lab):
    del lab.env[SECRETS[rig.kind]]
    response = rig.serve().connect().ask("open", kernel="sh", network="host")
    fails(response, "backend_failed", SECRETS[rig.kind])
    assert ("direct mode" in response["error"]["message"]) == (rig.kind == "modal")


@on("kubernetes")
def test_a_pod_is_confined_and_is_found_after_a_change_of_context(rig):
    session = rig.serve(resources=["memory=4Gi", "example.org/gpu=1"]).open(kernel="sh")
    policy, pod = rig.service.created
    assert (policy["kind"], pod["metadata"]["namespace"]) == ("NetworkPolicy", "research")
    assert pod["spec"]["automountServiceAccountToken"] is False
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"memory": "4Gi", "example.org/gpu": "1"}
    rig.service.use_context("other")
    ok(session.ask("close"))
    assert not rig.service.sandboxes()


@on("modal")
def test_a_kept_session_resumes_from_its_snapshot_unless_that_has_gone(rig):
    supervisor = rig.serve()
    session = supervisor.open(kernel="sh", session="work")
    ok(session.run("echo saved > note"))
    ok(session.ask("close", keep=True))
    assert not rig.service.sandboxes()

    session = supervisor.open(kernel="sh", session="work")
    assert (session.opened["origin"], session.stdout("cat note")) == ("checkpoint", "saved\n")
    ok(session.ask("close", keep=True))
    wait_until(lambda: len(list(rig.service.images.iterdir())) == 1, "the older one is dropped")

    shutil.rmtree(next(rig.service.images.iterdir()))
    session = supervisor.open(kernel="sh", session="work")
    assert (session.opened["origin"], session.stdout("ls")) == ("new", "")


@on("modal")
def test_a_missing_sdk_is_explained(rig, lab):
    response = rig.serve(sdk=lab.workspace).connect().ask("open", kernel="sh")
    fails(response, "backend_failed", "npm install modal@0.11")

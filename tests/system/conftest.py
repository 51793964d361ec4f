"""The fixtures of the system tests. Each test has a supervisor and folders of its own."""
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

import allowed_skips  # noqa: E402
import harness  # noqa: E402
from strict_skips import StrictSkips  # noqa: E402

DEFAULT_TIME_LIMIT = 90


class QuietGateways:
    """With -v, xdist first asks each worker its version. Before execnet 2.1, the tests may then
    start while the main thread is still answering, and so on a thread that cannot set signals."""

    def __init__(self, options):
        self.options = options

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_xdist_newgateway(self):
        verbose, self.options.verbose = self.options.verbose, 0
        yield
        self.options.verbose = verbose


def pytest_configure(config):
    config.pluginmanager.register(QuietGateways(config.option))
    if os.environ.get("CELLAR_STRICT_SKIPS"):
        more = allowed_skips.SANITIZED if harness.is_sanitized() else {}
        config.pluginmanager.register(StrictSkips(allowed_skips.ALWAYS, more))
    # Downloads, a sandbox's proxy and the tests' own clients would all use this machine's proxy.
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            del os.environ[name]
    # A shell's background job, or nohup, starts with these ignored, and so would all that we start.
    # A handler is not inherited.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def time_limit(request):
    """Fails a test that hangs, with a traceback that shows where."""
    marker = request.node.get_closest_marker("time_limit")
    seconds = marker.args[0] if marker else DEFAULT_TIME_LIMIT
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {seconds} s"))
    signal.alarm(seconds)
    yield
    signal.alarm(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("measures_memory") and harness.is_sanitized():
        pytest.skip("AddressSanitizer's shadow memory and quarantine would be measured")


@pytest.fixture
def lab():
    """Scratch folders, with serve() for a supervisor with flags and cellar() for the command."""
    made = harness.Lab()
    yield made
    signal.alarm(0)  # Cleaning up has its own deadlines, and must not be cut short.
    made.clean_up()


@pytest.fixture
def supervisor(lab):
    return lab.serve()


@pytest.fixture
def client(supervisor):
    return supervisor.connect()


@pytest.fixture
def session(lab, client):
    """An unnamed session on `client`, which works in lab.workspace."""
    return client.open(workspace=str(lab.workspace))

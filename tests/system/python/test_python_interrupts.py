"""Whatever a cell or a library does to SIGINT, a later timeout keeps the session's variables."""
import pytest

from common import ENDLESS
from harness import fails, ok

# Handlers as libraries in C install them. Polars chains, and LLVM passes the signal on.
LIBRARY = r"""
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

static struct sigaction old;
static volatile sig_atomic_t stopped;

void swallow(int number, siginfo_t *info, void *context) { stopped = 1; }
void chain(int number, siginfo_t *info, void *context) {
    stopped = 1;
    if (old.sa_flags & SA_SIGINFO) old.sa_sigaction(number, info, context);
    else old.sa_handler(number);
}
void pass_on(int number, siginfo_t *info, void *context) {
    stopped = 1;
    sigaction(SIGINT, &old, NULL);
    raise(SIGINT);
}
void install(void (*handler)(int, siginfo_t *, void *)) {
    sigaction(SIGINT, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, &old);
}
void work(void) {
    for (stopped = 0; !stopped; usleep(1000))
        write(2, ".", 1);
}
"""


def times_out(session, code=ENDLESS, **fields):
    response = fails(session.run(code, timeout=0.2, **fields), "timeout")
    assert response["generation"] == 1, "the variables are lost"
    return response


def open_with_modules(lab, *flags):
    return lab.serve(*flags).open(env={"PYTHONPATH": str(lab.workspace)})


def continuing(session):
    def answer(frame):
        if frame["type"] == "input_request":
            session.client.write({"type": "input_response", "call": frame["call"], "text": "c"})

    return {"stdin": True, "on_frame": answer}


@pytest.mark.parametrize("code", [
    "signal.signal(2, signal.SIG_IGN)",
    "signal.signal(2, signal.SIG_DFL)",
    "signal.signal(2, lambda *_: None)",
    "signal.signal(2, lambda *_: os._exit(1)); 1 / 0",
    "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())",
    "signal.pthread_sigmask(signal.SIG_BLOCK, [2]); os.kill(os.getpid(), 2)",
    "ctypes.CDLL(None).signal(2, None)",
    "asyncio.run(asyncio.sleep(0))",
    "asyncio.get_running_loop().add_signal_handler(2, int)",
])
def test_a_change_to_sigint_lasts_for_its_cell(session, code):
    ok(session.run("import asyncio, ctypes, os, signal"))
    assert session.run(code)["generation"] == 1
    assert session.value("signal.getsignal(2) is signal.default_int_handler") == "True"
    times_out(session)


def test_a_cell_can_handle_its_own_interrupt(session):
    request = session.start("import signal, time\nseen = []\n"
                            "signal.signal(2, lambda *_: seen.append(1))\n"
                            "print()\nwhile not seen: time.sleep(0.01)", stream=True)
    assert session.client.frame(request)["type"] == "stream"
    ok(session.ask("interrupt"))
    session.finish(request)
    assert session.value("seen") == "[1]"


def test_a_timeout_after_continuing_from_the_debugger(session):
    ok(session.run("import pdb\nbreakpoint()\nx = 1", **continuing(session)))
    times_out(session)
    response = times_out(session, f"breakpoint()\n{ENDLESS}", **continuing(session))
    assert "Program interrupted" not in response["stdout"]


@pytest.mark.parametrize("handler", ["swallow", "chain", "pass_on"])
@pytest.mark.parametrize("preloaded", [False, True])
def test_a_handler_in_c_hears_interrupts_and_so_does_python(lab, handler, preloaded):
    lab.run("gcc", "-shared", "-fPIC", "-o", "library.so", lab.write("library.c", LIBRARY),
            check=True)
    lab.write("engine.py", f"import ctypes\nc = ctypes.CDLL('{lab.workspace}/library.so')\n"
                           f"c.install(c.{handler})")
    session = open_with_modules(lab, *(["--preload", "engine"] if preloaded else []))
    ok(session.run("import engine"))
    request = session.start("engine.c.work()", stream=True)
    assert session.client.frame(request)["type"] == "stream"
    ok(session.ask("interrupt"))
    assert fails(session.finish(request), "interrupted")["generation"] == 1
    times_out(session)


def test_a_preloaded_handler_in_python_is_not_kept(lab):
    lab.write("deaf.py", "import signal\nsignal.signal(2, lambda *_: None)")
    times_out(open_with_modules(lab, "--preload", "deaf"))

"""What is due when a script or a session ends."""
import pytest

import common
from harness import ok, wait_until


@pytest.mark.parametrize("request_type", ["close", "restart"])
def test_an_idle_kernel_writes_out_its_files_and_runs_exit_handlers(lab, session, request_type):
    ok(session.run("import atexit, gzip, pathlib\n"
                   "atexit.register(pathlib.Path('handled').touch)\n"
                   "plain = open('plain', 'w')\nplain.write('text')\n"
                   "packed = gzip.open('packed.gz', 'wt')\npacked.write('packed')"))
    ok(session.ask(request_type))
    assert (lab.workspace / "plain").read_text() == "text"
    assert (lab.workspace / "handled").exists()
    assert lab.run("zcat", "packed.gz").stdout == "packed"


def test_an_exit_handler_that_hangs_is_killed(lab):
    session = lab.serve(config="[limits]\ngrace = 0.1\n").open()
    ok(session.run("import atexit, time\natexit.register(time.sleep, 600)"))
    pid = common.pid_of(session)
    ok(session.ask("close"))
    common.await_gone([pid])


def test_a_script_ends_at_its_exit(lab):
    lab.write("s.py", "f = open('out', 'w')\nn = f.write('kept')\nexit(0)\n# %%\nprint('no')\n")
    done = lab.cellar("run", "s.py")
    assert (done.returncode, done.stdout) == (0, "")
    assert (lab.workspace / "out").read_text() == "kept"


def test_a_client_that_joins_with_no_idle_timeout_holds_the_session(supervisor):
    watcher, holder = supervisor.connect(), supervisor.connect()
    opens = [holder.request("open", session="held", idle_timeout=seconds) for seconds in (0.1, 0)]
    for request in opens:
        holder.write(request)
    ok(holder.response(opens[-1]["id"]))
    watcher.open(session="later", idle_timeout=0.3)
    wait_until(lambda: "later" not in watcher.sessions(), "the later session expires")
    assert "held" in watcher.sessions()
    holder.close()
    wait_until(lambda: not watcher.sessions(), "the held session expires")


def test_cellar_follows_the_home_that_the_configuration_names(lab):
    config = lab.root / "config/cellar/cellar.conf"
    config.parent.mkdir(parents=True)
    config.write_text(f"[paths]\nhome = {lab.home}\n")
    assert lab.cellar("exec", "-s", "named", "1").stdout == "1\n"
    assert "named" in lab.cellar("ls").stdout
    assert "named" in lab.cellar("--home", lab.home, "ls").stdout

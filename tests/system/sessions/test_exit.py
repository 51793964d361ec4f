"""What is due when a script or a session ends."""
import common
from harness import ok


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


def test_cellar_follows_the_home_that_the_configuration_names(lab):
    config = lab.root / "config/cellar/cellar.conf"
    config.parent.mkdir(parents=True)
    config.write_text(f"[paths]\nhome = {lab.home}\n")
    assert lab.cellar("exec", "-s", "named", "1").stdout == "1\n"
    assert "named" in lab.cellar("ls").stdout
    assert "named" in lab.cellar("--home", lab.home, "ls").stdout

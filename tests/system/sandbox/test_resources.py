"""Limits on memory, processes and temporary files. Every probe is bounded, and runs confined."""
import pytest

import common
import probes
import processes
from harness import fails, ok, wait_until

HOLD = "import time\nheld = b'x' * ({} << 20)\ntime.sleep(30)"

both_isolations = pytest.mark.parametrize(
    "isolation", ["namespaces", pytest.param("landlock", marks=probes.needs_landlock)])


@both_isolations
def test_memory_past_the_limit_ends_the_kernel_and_gives_the_peak(lab, isolation):
    supervisor = probes.serve(lab, isolation)
    session, other = probes.start(supervisor, isolation, memory_mb=64), supervisor.open()
    ok(other.run("x = 1"))
    response = fails(session.run(HOLD.format(128)), "out_of_memory", "memory_mb at 64")
    assert response["usage"]["peak_rss_kb"] > 64 * 1024 and response["generation"] == 2
    assert session.value("1") == other.value("x") == "1"


def test_memory_is_that_of_the_whole_tree(supervisor):
    session = probes.start(supervisor, "namespaces", memory_mb=100)
    fails(session.run(f"""
for _ in range(4): subprocess.run(['setsid', '-f', sys.executable, '-c', {HOLD.format(40)!r}])
signal.pause()"""), "out_of_memory")


def test_memory_that_is_shared_or_only_mapped_does_not_count(supervisor):
    session = probes.start(supervisor, "namespaces", memory_mb=100)
    ok(session.run("""
import mmap, time
mapped, held = mmap.mmap(-1, 512 << 20), b'x' * (50 << 20)
for _ in range(4):
    if not os.fork():
        time.sleep(0.5)
        os._exit(0)
for _ in range(4): os.wait()"""))


def test_memory_is_watched_between_cells(lab, supervisor):
    session = probes.start(supervisor, "namespaces", memory_mb=64, workspace=str(lab.workspace))
    kernel = common.pid_of(session)
    ok(session.run(f"subprocess.Popen([sys.executable, '-c', "
                   f"{common.awaiting('go') + HOLD.format(128)!r}])"))
    lab.write("go", "")
    common.await_gone([kernel])


@pytest.mark.parametrize("isolation, ordinary", [
    ("namespaces", False), ("namespaces", True),
    pytest.param("landlock", False, marks=probes.needs_landlock)])
def test_a_runaway_spawner_is_stopped(lab, monkeypatch, isolation, ordinary):
    options = common.ordinary_user(lab, monkeypatch) if ordinary else {}
    supervisor = probes.serve(lab, isolation, config="[limits]\nprocesses = 16\n", **options)
    session, sleeper = probes.start(supervisor, isolation), processes.Sleeper()
    spawn = f"subprocess.Popen({sleeper.argv}, start_new_session=True)"
    ok(session.run(f"for _ in range(8): {spawn}"))
    fails(session.run(f"for _ in range(40): {spawn}\nsignal.pause()"), "limit", "16 processes")
    assert sleeper.is_gone()
    assert session.value("1") == "1"


def test_threads_are_not_taken_for_processes(lab):
    session = probes.start(lab.serve(config="[limits]\nprocesses = 4\n"), "namespaces")
    ok(session.run("import concurrent.futures as f, time\n"
                   "with f.ThreadPoolExecutor(32) as pool: pool.map(time.sleep, [0.3] * 32)"))


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_a_full_temporary_folder_harms_only_its_own_session(lab, folder):
    supervisor = lab.serve(config="[limits]\ntmp_mb = 2\n")
    full, other = probes.start(supervisor, "namespaces"), probes.start(supervisor, "namespaces")
    write = f"Path('{folder}/big').write_bytes(bytes({{}} << 20))".format
    fails(full.run(write(4)), "exception", "No space left")
    ok(other.run(write(1)))
    ok(full.run(f"os.remove('{folder}/big')\n{write(1)}"))
    fails(full.run(f"for n in range(2000): os.mkdir(f'{folder}/{{n}}')"), "exception", "No space")


@pytest.mark.parametrize("ending", ["close", "restart"])
def test_no_process_outlasts_its_kernel_whatever_it_does_to_the_keeper(supervisor, ending):
    session, sleeper = probes.start(supervisor, "namespaces"), processes.Sleeper()
    ok(session.run(f"os.system('trap \"\" HUP INT TERM; setsid -f {sleeper.command}')\n"
                   "for number in signal.SIGSTOP, signal.SIGKILL: os.kill(os.getppid(), number)"))
    wait_until(sleeper.is_running, "the child starts")
    ok(session.ask(ending))
    assert sleeper.is_gone()

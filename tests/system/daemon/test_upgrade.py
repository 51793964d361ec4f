"""Live sessions go on when the installed files are deleted and copied anew."""
import shutil

import pytest

import harness
import probes
from copying import fork, restore, snapshot
from harness import ok


@pytest.fixture
def install(lab, monkeypatch):
    def copy_anew():
        for folder in ("bin", "lib"):
            shutil.rmtree(prefix / folder, ignore_errors=True)
            shutil.copytree(harness.BUILD / folder, prefix / folder)

    prefix = lab.root / "prefix"
    copy_anew()
    monkeypatch.setattr(harness, "SUPERVISOR", prefix / "bin/supervisor")
    return copy_anew


@pytest.mark.parametrize("isolation", [
    "namespaces", "none", pytest.param("landlock", marks=probes.needs_landlock)])
def test_python_keeps_what_it_loads_late(lab, install, isolation):
    session = probes.serve(lab, isolation).open()
    install()
    # Were the new files read, they would be of another version than the kernel.
    for path in lab.root.glob("prefix/lib/cellar/python/cellar_worker/**/*.py"):
        path.write_text("raise ImportError('another version')")
    assert session.stdout("!echo hi\n%env A=1").startswith("hi")
    ok(session.run("display({'a': 1})"))
    assert session.client.frames[0]["data"] == {"text/plain": "{'a': 1}"}
    assert session.value("import asyncio\nawait asyncio.sleep(0, 7)") == "7"
    assert ok(session.ask("complete", code="asyncio.slee"))["matches"][0].endswith("sleep")
    assert session.value("import multiprocessing\ndef twice(x): return 2 * x\n"
                         "with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
                         "    four = pool.apply(twice, [2])\nfour") == "4"
    assert fork(session, files=False).value("four") == "4"


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("kernel, assign, show", [
    ("python", "x = %d", "print(x)"), ("bash", "x=%d", "echo $x"),
    ("r", "x <- %d", "cat(x, fill = TRUE)")])
def test_copies_can_be_made_and_used(lab, install, kernel, assign, show, durable):
    supervisor = lab.serve()
    supervisor.open()  # Its first template is then past reading the files.
    session = supervisor.open(session="s", kernel=kernel, durable=durable)
    ok(session.run(assign % 1))
    earlier = snapshot(session)
    install()
    ok(session.run(assign % 2))
    ok(session.run(assign % 3, protect=True))
    ok(session.ask("undo"))
    assert fork(fork(session)).stdout(show) == "2\n"
    restore(session, earlier)
    assert session.stdout(show) == "1\n"
    ok(session.ask("restart"))
    ok(session.run(assign % 4))
    assert fork(session).stdout(show) == "4\n"

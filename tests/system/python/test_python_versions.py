"""The kernel and the package on conda's oldest and newest CPython, which scripts/conda installs.

Those builds are made for an old glibc, and so lack names such as os.memfd_create.
"""
import sys

import pytest

import pythons
from harness import BUILD, ROOT, fails, ok


@pytest.fixture
def python(request):
    return pythons.find(request.param)


def on(*names):
    return pytest.mark.parametrize("python", names, indirect=True)


def run_program(lab, python, program):
    env = lab.env | {"PYTHONPATH": str(ROOT / "client/python"), "CELLAR_BIN": str(BUILD / "bin")}
    return lab.run(python, "-B", "-X", "dev", "-c", program, env=env)


@on("oldest", "newest")
def test_the_kernel(lab, python):
    session = lab.serve(python=python).open(protect=True)
    assert session.value("import sys\nsys.executable") == repr(str(python))
    ok(session.run("import asyncio, multiprocessing, time\ndef double(n: int): return 2 * n"))
    assert session.value("x = await asyncio.sleep(0, {'b': [1]})\nx") == "{'b': [1]}"
    assert session.stdout("%%capture c\n!echo {x['b']}") + session.stdout("c.show()") == "[1]\n"
    ok(session.run("display(double)"))
    assert session.client.frames[0]["data"] == {"text/plain": "<function __main__.double(n: int)>"}
    assert "return 2 * n\n" in session.run("double(None)")["error"]["traceback"]
    assert ok(session.ask("complete", code="doub", cursor=4))["matches"] == ["double"]
    assert ok(session.ask("is_complete", code="if x:"))["status"] == "incomplete"
    assert session.value("with multiprocessing.get_context('forkserver').Pool(1) as pool:\n"
                         "    y = pool.map(double, [21])\ny") == "[42]"
    assert fails(session.run("time.sleep(600)", timeout=0.1), "timeout")["generation"] == 1
    ok(session.run("y = None"))
    ok(session.run("%undo"))
    assert session.value("await asyncio.sleep(0, y)") == "[42]"


@on("oldest", "newest", "free-threaded")
def test_the_package(lab, python):
    place = (f"cellar.Supervisor.start(python={sys.executable!r})"
             if "free-threaded" in python.parts else None)
    done = run_program(lab, python, f"""
import asyncio, cellar, concurrent.futures
place = {place}
with cellar.Session(supervisor=place) as s, concurrent.futures.ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(lambda n: int(s.run(f"{{n}} * 2").result), range(100))))
async def main():
    asyncio.get_running_loop().slow_callback_duration = 60  # The machine may be busy.
    async with cellar.AsyncSession(supervisor=place) as s:
        print((await s.run("6 * 7")).result)
asyncio.run(main())
try:
    cellar.Supervisor.start(config="absent.conf")
except cellar.Disconnected as error:
    print("absent.conf" in str(error))
""")
    assert (done.stdout, done.stderr) == ("9900\n42\nTrue\n", "")


@pytest.mark.parametrize("python, words", [
    ("too-old", ["needs Python 3.10 or later", "is 3.9."]),
    ("free-threaded", ["free-threaded Python", "a build with the GIL"]),
], indirect=["python"])
def test_an_unsupported_python_is_refused_by_name(lab, python, words):
    for done in (lab.cellar("exec", "--python", python, "1"),
                 lab.cellar("doctor", "--python", python),
                 run_program(lab, python, "import cellar; cellar.Session()")):
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == 1 and all(word in said for word in words), said

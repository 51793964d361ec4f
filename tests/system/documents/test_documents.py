"""A session's tree of documents, mounted and written out, from the library or from the client."""
import json
import pathlib
import signal
import subprocess
import sys

import pytest

import common
import harness
import probes
from copying import background, fork, restore, snapshot
from document_library import MODES, PRELUDE, add, docs, evaluate, needs_fuse, reader, serve, servers
from harness import Session, fails, ok, wait_until

PUBLIC = {"filter": "public://*"}
OWN = {"source": "host"}

both_ways = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
def ids(lab):
    return (add(lab, "a.md", "# Animals\n\nThe quick fox.\n", "--uri", "public://a/b"),
            add(lab, "s.md", "# Secret\n\nA hidden fox.\n", "--uri", "private://public://s"))


@both_ways
def test_the_tree_is_filtered_read_only_and_real(lab, ids, mode):
    shown, hidden = ids
    client = serve(lab, mode).connect()
    session = reader(client, PUBLIC)
    assert session.opened["documents"] == {"path": "/documents", "mode": mode}
    found = session.stdout("r = os.system('cd /documents; find * | sort; grep -rl fox | sort')")
    assert found == "".join(
        f"{shown}{name}\n" for name in ("", "/content.txt", "/items.jsonl", "/metadata.json",
                                        "/toc.json", "/content.txt", "/items.jsonl"))
    assert evaluate(session, "[[h['document_id'] for h in await search('fox hidden')], "
                             "[d['id'] for d in await list_documents()]]") == [[shown], [shown]]
    fails(session.run(f"open('/documents/{hidden}/content.txt')"), "exception", "No such file")
    ok(session.run(f"import mmap\npath = root / '{shown}/content.txt'"))
    assert session.value("with open(path) as f: m = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)\n"
                         "m[2:9], path.stat().st_size") == "(b'Animals', 26)"
    for change in ("path.write_text('x')", "path.unlink()", "path.chmod(0o666)",
                   "(root / 'x').mkdir()"):
        fails(session.run(change), "exception", "Read-only")
    shell = client.open(kernel="bash", documents={})
    assert shell.stdout("ls $CELLAR_DOCUMENTS").split() == sorted(ids)


def test_a_cell_cannot_choose_its_filter_or_change_the_library(lab, ids, client):
    ask = "from cellar_worker import host, _native\nhost.ask(_native.DOCUMENTS, {!r})".format
    session = reader(client, PUBLIC)
    assert ids[1] not in session.value(ask({"op": "list", "filter": "*"}))
    fails(session.run(ask({"op": "remove", "documents": [[ids[0]]]})), "exception", "only search")
    plain = client.open()
    fails(plain.run(ask({"op": "list"})), "exception", "without documents")
    fails(plain.run("search"), "exception", "not defined")
    assert "documents" not in plain.opened
    assert plain.value("__import__('os').path.exists('/documents')") == "False"


@pytest.mark.parametrize("isolation",
                         ["none", pytest.param("landlock", marks=probes.needs_landlock)])
def test_without_namespaces_the_response_says_where_it_is(lab, ids, isolation):
    session = probes.start(probes.serve(lab, isolation), isolation, documents=PUBLIC)
    ok(session.run(PRELUDE))
    assert session.opened["documents"] == {"path": evaluate(session, "str(root)"), "mode": "copy"}
    assert evaluate(session, "titles()") == ["Animals"]
    if isolation == "landlock":
        fails(session.run("(root / 'x').mkdir()"), "exception", "Permission")
        fails(session.run(f"open('{lab.home}/store/library.db')"), "exception", "Permission")


def test_an_ordinary_user_has_documents_and_leaves_none_behind(lab, ids, monkeypatch):
    supervisor = lab.serve(**common.ordinary_user(lab, monkeypatch))
    session = probes.start(supervisor, "namespaces", documents=PUBLIC)
    ok(session.run(PRELUDE))
    assert evaluate(session, "[titles(), len(await search('fox'))]") == [["Animals"], 1]
    ok(session.ask("close"))
    assert not list(lab.home.glob("sessions/*/*/documents*"))


@both_ways
def test_copies_and_new_kernels_have_it_and_closing_leaves_nothing(lab, ids, mode):
    supervisor = serve(lab, mode)
    session = reader(supervisor.connect(), PUBLIC, session="s")
    ok(session.run("f = open(next(root.iterdir()) / 'content.txt', 'rb', 0)\nf.read(2)"))
    restore(session, snapshot(session))
    child = fork(session)
    assert child.opened["documents"] == session.opened["documents"]
    run = background(session, "print(titles(), len(await search('fox')))")
    assert ok(session.ask("attach", run=run))["stdout"] == "['Animals'] 1\n"
    reborn = fork(session, checkpoint=ok(session.ask("checkpoint"))["checkpoint"])
    ok(session.ask("restart"))
    for fresh in (session, reborn):
        assert fresh.value(PRELUDE + "titles()") == "['Animals']"
    ok(session.ask("close", keep=True))
    seen = evaluate(child, "[f.read(7).decode(), titles(), len(await search('fox'))]")
    assert seen == ["Animals", ["Animals"], 1]
    resumed = session.client.open(session="s")
    assert resumed.value(PRELUDE + "titles()") == "['Animals']"

    for each in (child, reborn, resumed, resumed):
        ok(each.ask("close"))
    wait_until(lambda: not servers(supervisor), "the servers have gone")
    assert not list(lab.home.glob("sessions/*/*/documents*"))
    assert " - fuse cellar " not in pathlib.Path(f"/proc/{supervisor.pid}/mountinfo").read_text()


@needs_fuse
def test_changes_show_at_once_but_not_in_an_open_file(lab, supervisor):
    session = reader(supervisor.connect())
    assert evaluate(session, "titles()") == []
    document = add(lab, "a.txt", "old\n" * 100_000)
    ok(session.run(f"path = root / '{document}/content.txt'\nf = open(path)\nf.readline()"))
    add(lab, "a.txt", "new")
    assert session.value("path.read_text(), f.read() == 'old\\n' * 99_999") == "('new', True)"
    assert docs(lab, "rm", document).returncode == 0
    assert session.value("f.seek(0)\npath.exists(), len(f.read())") == "(False, 400000)"
    [server] = servers(supervisor)
    supervisor.stop(signal.SIGKILL)
    common.await_gone([server])


@both_ways
def test_readers_see_whole_documents_while_they_are_replaced(lab, mode):
    document = add(lab, "a.txt", "0 " * 50_000)
    session = reader(serve(lab, mode).connect(), workspace=str(lab.workspace))
    reading = session.start_running(f"""
from concurrent.futures import ThreadPoolExecutor
def read(_):
    while True:
        try: words = (root / '{document}/content.txt').read_text().split()
        except OSError as error: assert error.errno == __import__('errno').ESTALE
        else: assert len(words) == 50_000 and len(set(words)) == 1
        if os.path.exists('stop'): return
list(ThreadPoolExecutor(4).map(read, range(4)))""")
    for n in range(1, 6):
        add(lab, "a.txt", f"{n} " * 50_000)
    lab.write("stop", "")
    ok(session.finish(reading))


@both_ways
def test_a_durable_session_keeps_it(lab, ids, mode):
    first = serve(lab, mode)
    reader(first.connect(), PUBLIC, session="d", durable=True)
    first.stop(signal.SIGKILL)
    session = serve(lab, mode).open(session="d")
    try:
        assert session.opened["documents"]["mode"] == mode
        assert evaluate(session, "[titles(), len(await search('fox'))]") == [["Animals"], 1]
    finally:
        ok(session.ask("close"))


def test_a_copy_has_a_limit(lab, ids):
    add(lab, "big.txt", "word " * 300_000)
    client = serve(lab, "copy", config="[limits]\ndocuments_mb = 1\n").connect()
    fails(client.ask("open", documents={}), "limit", "documents_mb")
    assert not list(lab.home.glob("sessions/*/*/documents*"))
    assert evaluate(reader(client, PUBLIC), "titles()") == ["Animals"]


def test_bad_requests(client):
    for documents, saying in [([], "object"), ({"glob": "*"}, "glob"), ({"filter": 1}, "filter"),
                              ({"filter": "a\0*"}, "NUL"), ({"source": "web"}, "source"),
                              (OWN | PUBLIC, "filter")]:
        fails(client.ask("open", documents=documents), "bad_request", saying)
    client.open(session="s", documents=PUBLIC)
    fails(client.ask("open", session="s", documents={}), "exists", "public://*")
    ok(client.ask("open", session="s", documents=PUBLIC))


def test_a_private_supervisor_reads_the_usual_library(lab):
    assert lab.cellar("docs", "add", lab.write("a.md", "# Usual")).returncode == 0
    requests = [{"type": "open", "id": 1, "session": "s", "documents": {}},
                {"type": "execute", "id": 2, "session": "s", "code": PRELUDE + "titles()"}]
    done = lab.run(harness.SUPERVISOR, "--stdio", input="\n".join(map(json.dumps, requests)) + "\n")
    assert ok(json.loads(done.stdout.splitlines()[-1]))["result"] == "['Usual']"


def test_the_command_shows_the_library_of_its_home(lab, ids):
    assert lab.cellar("docs", "add", lab.write("u.md", "# Usual")).returncode == 0
    words = "--home", lab.home, "exec", "--documents"
    assert lab.cellar(*words, "public://*", PRELUDE + "titles()").stdout == "['Animals']\n"
    assert not (lab.home / "lock").exists()
    assert lab.cellar(*words, "*", "-s", "a", "len(await search('fox'))").stdout == "2\n"
    assert "match *" in lab.cellar(*words, "public://*", "-s", "a", "1").stderr


def test_a_model_is_told_of_the_documents(lab, ids):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"}}}
    done = lab.cellar("--home", lab.home, "mcp", "--documents", "*", input=json.dumps(hello))
    assert "await search(" in json.loads(done.stdout)["result"]["instructions"]


def answering(client, listed="one", **failure):
    def answer(frame):
        if frame["name"] == "documents.read":
            result = json.dumps({"title": frame["args"]}) if frame["args"][0] == "one" else None
        else:
            result = [{"id": listed, "args": frame["args"]}]
        client.write({"type": "host_response", "call": frame["call"],
                      **(failure or {"result": result})})
    return answer


@both_ways
@pytest.mark.parametrize("durable", [False, True])
def test_a_client_serves_its_own(lab, ids, mode, durable):
    client = serve(lab, mode).connect()
    answer = answering(client)
    opened = ok(client.ask("open", answer, documents=OWN, session="s", durable=durable))
    session = Session(client, opened)
    try:
        assert len(client.frames) == (5 if mode == "copy" else 0)
        code = "print([titles(), (root / 'two').exists(), await search('q', 3), " \
               "await list_documents()])"
        assert ok(session.run(PRELUDE + code, answer))["stdout"].strip() == repr([
            [["one", "metadata.json"]], False, [{"id": "one", "args": ["q", 3]}],
            [{"id": "one", "args": []}]])
    finally:
        ok(session.ask("close"))


def test_a_clients_bad_answer_fails_the_copy(lab):
    supervisor = serve(lab, "copy")
    client = supervisor.connect()
    for answer, saying in [(answering(client, "../out"), "cannot name a folder"),
                           (answering(client, error="offline"), "offline")]:
        fails(client.ask("open", answer, documents=OWN), "storage_failed", saying)
    opening = client.send("open", session="s", documents=OWN)
    assert client.frame(opening)["name"] == "documents.list"
    ok(client.ask("close", session="s"))
    fails(client.response(opening), "aborted")
    wait_until(lambda: not servers(supervisor), "the writer has gone")
    assert not list(lab.home.glob("sessions/*/*/documents*"))


@needs_fuse
def test_a_client_that_fails_or_stalls_costs_only_the_read(supervisor, client):
    session = reader(client, OWN, session="s")
    fails(session.run("titles()", answering(client, error="offline")), "exception", "Input/output")
    assert "offline" in supervisor.log()
    stalled = session.start("titles()")
    assert client.frame(stalled)["name"] == "documents.list"
    ok(session.ask("interrupt"))
    assert fails(session.finish(stalled), "interrupted")["generation"] == 1

    fork(session, name="child")
    stalled = session.start("titles()")
    client.frame(stalled)
    child = supervisor.open(session="child")
    assert ok(child.run("len(titles())", answering(child.client)))["result"] == "1"
    ok(session.ask("restart"))
    fails(session.finish(stalled), "aborted")


def test_the_example(lab):
    done = lab.run(sys.executable, harness.ROOT / "examples/own_documents.py", harness.SUPERVISOR,
                   stderr=subprocess.STDOUT)
    assert done.stdout.endswith("2 documents\nfound: Descale it monthly with citric acid.\n"
                                "it begins: Fill it to the mark.\n")

"""Grants, approvals and taint on a session's hosts, and a durable session's way to them."""
import signal

import common
import sites
import tool_calls
from harness import Session, fails, ok, wait_until
from networking import both_kinds, decisions, fetch, grant, page, refusal, start
from spawning import Spawned, guard_messages, output_of
from tool_calls import serve_with_grants, settling


def pending(supervisor):
    return ok(common.ask_admin(supervisor, "approvals"))["approvals"]


def asked(session):
    return [frame["target"] for frame in session.client.frames
            if frame["type"] == "pending_approval"]


def ask_about_others(lab):
    grant(lab, "listed", hosts=["127.0.0.2"])
    grant(lab, "others", "ask")
    return serve_with_grants(lab)


def test_each_host_needs_a_grant_and_a_grant_for_hosts_gives_no_more(lab):
    grant(lab, "indexes", hosts=["pypi", "*.example.org"])
    client = serve_with_grants(lab).connect()
    session = client.open(allow_hosts=["pypi", "a.example.org:8443", "*.b.example.org"])
    fails(client.ask("open", allow_hosts=["pypi", "example.org"]), "no_grant", "on example.org")
    fails(client.ask("open", network="host"), "no_grant")
    fails(session.ask("forward", port=8000), "no_grant", "forward:8000")


def test_a_grant_with_no_hosts_gives_all_that_no_grant_denies(lab, other):
    grant(lab, "all")
    supervisor = serve_with_grants(lab)
    ok(supervisor.connect().ask("open", network="host"))
    grant(lab, "one", "deny", hosts=["bad.localhost"])
    ok(common.ask_admin(supervisor, "reload"))
    fails(supervisor.connect().ask("open", network="host"), "denied")
    with sites.Site() as site:
        session = start(supervisor, allow_hosts=[f"*.localhost:{site.port}", site.at])
        assert page(session, site.url_as("good.localhost")) == "42"
        assert "a grant denies" in refusal(session, site.url_as("bad.localhost"))
    assert "--allow-host" in refusal(session, other.url)


@both_kinds
def test_a_new_host_waits_for_approval_with_the_clock_stopped(lab, listed, other, durable):
    supervisor = ask_about_others(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at])
    assert page(session, listed.url) == "42" and asked(session) == []

    def approve_late(frame):
        fails(supervisor.open().run(common.ENDLESS, timeout=2.1), "timeout")
        settling(supervisor, "approve")(frame)

    assert page(session, other.url, on_frame=approve_late, timeout=2) == "42"
    assert asked(session) == [other.at]
    assert decisions(lab)[-1].items() >= {"target": other.at, "ok": True, "approval": 1}.items()
    fails(session.run(common.ENDLESS, timeout=0.1), "timeout")
    ok(session.ask("restart"))
    assert page(start(supervisor, durable), other.url) == "42"


@both_kinds
def test_a_no_holds_for_the_cells_retries_and_no_longer(lab, listed, other, durable):
    supervisor = ask_about_others(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at])
    response = session.run(f"for _ in range(3): os.system('curl -s {other.url}')",
                           settling(supervisor, "deny"))
    assert asked(session) == [other.at] and other.connections == 0
    assert "the approval was refused" in guard_messages(response, "network")[0]
    assert page(session, other.url, on_frame=settling(supervisor, "approve")) == "42"


@both_kinds
def test_an_approval_outlasts_its_cell_but_not_its_session(lab, listed, other, durable):
    supervisor = ask_about_others(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at])
    interrupt = {"on_frame": lambda _: ok(session.ask("interrupt"))}
    for _ in range(2):
        response = fails(fetch(session, other.url, **interrupt), "interrupted")
        assert "cellar approve 1" in guard_messages(response, "network")[0]
    ok(session.ask("close"))
    wait_until(lambda: decisions(lab)[-1].get("error") == "aborted", "it is recorded")
    assert pending(supervisor) == [] and other.connections == 0


@both_kinds
def test_a_process_with_no_request_open_waits_for_cellar_approve(lab, listed, other, durable):
    supervisor = ask_about_others(lab)
    curl = Spawned(start(supervisor, durable, allow_hosts=[listed.at]), f"curl -s {other.url}")
    row, = wait_until(lambda: pending(supervisor), "the host is asked about")
    assert (row["session"], row["tool"], row["target"]) == ("a", "open_network", other.at)
    lab.cellar("approve", "--home", lab.home, row["approval"], check=True)
    assert ok(curl.wait())["stdout"] == "42"


def test_a_host_approved_at_open_is_not_asked_again_but_a_closer_grant_asks(lab):
    grant(lab, "all", "ask")
    grant(lab, "admin", "ask", hosts=["admin.localhost"])
    supervisor = serve_with_grants(lab)
    approve = settling(supervisor, "approve")
    with sites.Site() as site:
        session = start(supervisor, allow_hosts=[f"*.localhost:{site.port}", site.at],
                        on_frame=approve)
        assert page(session, site.url_as("www.localhost")) == "42"
        assert page(session, site.url_as("admin.localhost"), on_frame=approve) == "42"
        assert asked(session) == [f"admin.localhost:{site.port}"]


def test_localhost_is_approved_once_but_its_address_may_be_denied(lab):
    grant(lab, "all", "ask")
    supervisor = serve_with_grants(lab)
    approve, targets = settling(supervisor, "approve"), []
    with sites.Site() as site:
        session = start(supervisor, allow_hosts=[f"localhost:{site.port}"],
                        on_frame=lambda frame: (targets.append(frame["target"]), approve(frame)))
        assert page(session, site.url, on_frame=settling(supervisor, "deny")) == "42"
        assert targets == [f"localhost:{site.port}"]
        grant(lab, "own", "deny", hosts=["127.0.0.1"])
        ok(common.ask_admin(supervisor, "reload"))
        fails(session.client.ask("open", allow_hosts=targets, on_frame=approve), "denied")


@both_kinds
def test_only_a_persons_yes_at_the_open_stands_for_later_approvals(lab, listed, other, durable):
    grant(lab, "usual", hosts=["127.0.0.2"])
    grant(lab, "careful", "ask", max_taint="secret")
    tool_calls.grant(lab, "vault", "list_dir", result_class="secret")
    supervisor = serve_with_grants(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at, other.at],
                    on_frame=settling(supervisor, "approve"))
    deny = {"on_frame": settling(supervisor, "deny")}
    assert page(session, other.url, **deny) == page(session, listed.url, **deny) == "42"
    ok(tool_calls.tool(session, "list_dir", path="."))
    assert "the approval was refused" in refusal(session, listed.url, **deny)
    assert len(listed.requests) == 1


@both_kinds
def test_an_untrusted_sharer_inherits_no_approval(lab, listed, durable):
    grant(lab, "all", "ask")
    supervisor = serve_with_grants(lab)
    start(supervisor, durable, allow_hosts=[listed.at], on_frame=settling(supervisor, "approve"))
    sharer = start(supervisor, session="b", share="a", untrusted=True)
    assert "was refused" in refusal(sharer, listed.url, on_frame=settling(supervisor, "deny"))


@both_kinds
def test_seeing_a_secret_ends_open_connections_for_the_whole_sandbox(lab, listed, durable):
    grant(lab, "site", hosts=["127.0.0.2"])
    tool_calls.grant(lab, "vault", "list_dir", result_class="secret")
    session = start(serve_with_grants(lab), durable, allow_hosts=[listed.at])
    fork = Session(session.client, ok(session.ask("fork", files=False)))
    ask = "kept.request('GET', '/'); kept.getresponse().read()"
    ok(session.run(f"import http.client\nkept = http.client.HTTPConnection({listed.at!r})\n{ask}"))
    assert ok(fork.ask("open"))["taint"] == "private"
    ok(tool_calls.tool(fork, "list_dir", path="."))
    session.run(ask)
    assert "has seen secret data" in refusal(session, listed.url)
    assert len(listed.requests) == 1


@both_kinds
def test_an_untrusted_host_makes_later_connections_ask(lab, listed, durable):
    grant(lab, "site", untrusted=True)
    tool_calls.grant(lab, "write", "make_dir")
    supervisor = serve_with_grants(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at])
    assert page(session, listed.url) == "42"
    assert page(session, listed.url, on_frame=settling(supervisor, "approve")) == "42"
    assert asked(session) == [listed.at]
    assert page(session, listed.url) == "42"
    fails(session.ask("tool", tool="make_dir", arguments={"path": "d"},
                      on_frame=settling(supervisor, "deny")), "denied")


@both_kinds
def test_a_reload_takes_a_host_away(lab, listed, durable):
    grant(lab, "site")
    supervisor = serve_with_grants(lab)
    session = start(supervisor, durable, allow_hosts=[listed.at])
    assert page(session, listed.url) == "42"
    grant(lab, "site", "deny")
    ok(common.ask_admin(supervisor, "reload"))
    assert "a grant denies" in refusal(session, listed.url)


def test_with_grants_a_client_cannot_choose_the_upstream_proxy(lab):
    grant(lab, "all")
    with sites.Site() as site, sites.UpstreamProxy() as upstream:
        session = start(serve_with_grants(lab), allow_hosts=[f"a.localhost:{site.port}", site.at],
                        inherit={"http_proxy": upstream.url})
        assert output_of(session, f"curl -s --noproxy '' {site.url_as('a.localhost')}") == "42"
        assert upstream.connections == 0


def test_with_no_main_supervisor_known_hosts_work_and_new_ones_wait(lab, listed, other):
    with sites.Site(address="127.0.0.4") as unlisted:
        supervisor = lab.serve()
        session = start(supervisor, True, allow_hosts=[listed.at, other.at],
                        workspace=str(lab.workspace))
        assert page(session, listed.url) == "42"
        run = Spawned(session, f"""until [ -e go ]; do sleep 0.01; done
            curl -s {listed.url}; curl -fs {unlisted.url}; touch over; curl -s {other.url}""").run
        supervisor.stop(signal.SIGKILL)
        lab.write("go", "")
        wait_until((lab.workspace / "over").exists, "the first two are over")
        assert other.connections == unlisted.connections == 0
        response = ok(lab.serve().connect().ask("attach", session="a", run=run))
        assert response["stdout"] == "4242"
        assert unlisted.at in guard_messages(response, "network")[0]
        assert {row["target"]: row["ok"] for row in decisions(lab)} == {
            listed.at: True, unlisted.at: False, other.at: True}

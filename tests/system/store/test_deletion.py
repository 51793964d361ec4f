"""What an unnamed session stored is deleted with its connection, even if the store fails."""
from checkpointing import chain, checkpoint, count_rows, store_unreachable
from copying import fork
from harness import ok, wait_until


def test_an_unnamed_session_stores_nothing_past_its_connection(lab, supervisor, client):
    session = supervisor.open()
    fork(session, checkpoint=checkpoint(session))
    session.client.close()
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the chains are deleted")
    assert (client.sessions(), client.sessions(stopped=True)) == ({}, {})


def leave_while_nothing_can_be_deleted(supervisor, session):
    with store_unreachable(supervisor):
        session.client.close()
        wait_until(lambda: f"delete what {session.name} stored" in supervisor.log(), "it fails")


def test_a_deletion_that_fails_with_no_client_to_tell_is_tried_again(lab, supervisor, client):
    session = supervisor.open()
    checkpoint(session)
    leave_while_nothing_can_be_deleted(supervisor, session)
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the chain is deleted")
    assert client.sessions(stopped=True) == {}


def test_a_deletion_is_not_tried_again_on_a_name_that_is_back_in_use(lab, supervisor, client):
    first, witness = supervisor.open(), supervisor.open()
    checkpoint(first), checkpoint(witness)
    leave_while_nothing_can_be_deleted(supervisor, first)
    taken = checkpoint(client.open(session=first.name))
    # Its retry falls due after the first one's.
    leave_while_nothing_can_be_deleted(supervisor, witness)
    wait_until(lambda: count_rows(lab.home, "sessions") <= 1, "the witness's chain is deleted")
    assert chain(client, first.name)[-1:] == [taken]


def test_a_deletion_outwaits_a_session_that_takes_the_name_but_stores_nothing(
        lab, supervisor, client):
    first, witness = supervisor.open(), supervisor.open()
    checkpoint(first), checkpoint(witness)
    leave_while_nothing_can_be_deleted(supervisor, first)
    passing = client.open(session=first.name)
    leave_while_nothing_can_be_deleted(supervisor, witness)
    wait_until(lambda: count_rows(lab.home, "sessions") <= 1, "the witness's chain is deleted")
    ok(passing.ask("close"))
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the first chain is deleted")

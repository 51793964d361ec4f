"""The manual lists all that the programs take and say."""
import re

import pytest

from harness import CELLAR, ROOT, SUPERVISOR

SOURCE_FOLDERS = ("common", "protocol", "supervisor", "helpers", "worker", "client")
SCHEMA_ROW = r'^\t\{"(\w+)", (?:NO_)?FIELDS'


def read(path):
    return (ROOT / path).read_text()


def marked(page, macros):
    """The words on a man page's lines that use one of these macros."""
    calls = re.findall(rf"^\.(?:\S+ )*?(?:{macros}) (.*)$", read(f"man/{page}"), re.M)
    return set(" ".join(calls).split())


def found(pattern, text):
    names = set(re.findall(pattern, text, re.M))
    assert len(names) > 3, f"{pattern} no longer matches the source"
    return names


def test_the_runbook_has_the_anchors_that_messages_name():
    sources = "".join(path.read_text() for folder in SOURCE_FOLDERS
                      for path in (ROOT / folder).rglob("*.[ch]"))
    named = found(r'SEE_RUNBOOK\(\s*"([\w-]+)"', sources)
    assert named == found(r"^## (\S+)$", read("docs/runbook.md"))


def test_each_runbook_entry_has_symptom_cause_and_remedy():
    for entry in read("docs/runbook.md").split("\n## ")[1:]:
        assert re.findall(r"\*\*(\w+):\*\*", entry) == ["Symptom", "Cause", "Remedy"], entry


@pytest.mark.parametrize("program, page", [(SUPERVISOR, "supervisor.1"), (CELLAR, "cellar.1")])
def test_every_flag_is_in_its_page(lab, program, page):
    flags = found(r"-(-[a-z0-9-]+)", lab.run(program, "--help").stdout)
    assert flags - marked(page, "Fl") == set()


def test_every_command_is_in_its_page(lab):
    commands = found(r"^  ([a-z]+) ", lab.cellar("--help").stdout)
    assert commands - marked("cellar.1", "Cm|Ic") == set()


def test_every_key_is_in_its_page():
    keys = found(r'^\s*\{"\w+", "(\w+)",\s+[A-Z]+\(', read("supervisor/config/settings_file.c"))
    assert keys - marked("cellar.conf.5", "Ic") == set()


def test_every_request_and_field_is_in_its_page():
    table = read("protocol/requests.c")
    assert found(SCHEMA_ROW, table) - marked("cellar-protocol.7", "Ic") == set()
    fields = found(r'\{"(\w+)", (?:\.kind|[A-Z]+,)', table)
    assert fields - marked("cellar-protocol.7", "Fa") == set()


def test_every_request_has_its_file():
    files = {path.stem for path in (ROOT / "supervisor/requests").glob("*.c")}
    answers = {"input_response", "host_response"}
    assert found(SCHEMA_ROW, read("protocol/requests.c")) - answers == files


def test_every_error_code_is_in_its_page():
    codes = found(r'\[ERROR_\w+\] = "(\w+)"', read("protocol/errors.c"))
    assert codes - marked("cellar-protocol.7", "Er") == set()


def test_links_between_documents_lead_somewhere():
    for document in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", document.read_text()):
            assert (document.parent / target).exists(), f"{document.name} links to {target}"
    listed = set(re.findall(r"\]\(docs/([^)#]+\.md)", read("README.md")))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}

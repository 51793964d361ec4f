"""`cellar docs`, what it makes of a file, and searching."""
import contextlib
import json
import os
import sqlite3

import pytest

from document_library import add, docs, evaluate, listed, reader
from harness import fails

GUIDE = """\
---
draft: true
---
# Guide

Some *plain* words, and a [link](https://example.org/a).

## Steps

- first
  - nested
- second

```sh
# no heading
make
```

Sizes
-----

| name | mm |
| --- | --- |
| bolt | 8 |

# Index
"""


def file_of(session, document, name):
    return evaluate(session, f"(root / {document!r} / {name!r}).read_bytes().decode()")


def items_of(session, document):
    return [json.loads(line) for line in file_of(session, document, "items.jsonl").splitlines()]


def test_documents_are_added_listed_replaced_and_removed(lab):
    assert listed(lab) == [] and not lab.home.exists()
    first = add(lab, "a.md", "# Apples\n")
    second = add(lab, "b.txt", "# no heading\n", "--uri", "x://b")
    third = add(lab, "c.md", "# C\n", "--uri", "x://c", "--title", "it's \x1b[31m'; --")
    assert [row["title"] for row in listed(lab)] == ["Apples", "b.txt", "it's \x1b[31m'; --"]
    assert listed(lab, "file:*") == [
        {"id": first, "title": "Apples", "uri": f"file://{lab.workspace}/a.md"}]
    table = docs(lab, "ls").stdout
    assert third in table and "\x1b" not in table

    again = docs(lab, "add", lab.write("new.md", "# Newer\n"), "--uri", "x://b")
    assert again.stdout.split() == ["replaced", second, "x://b"]
    removed = docs(lab, "rm", "a.md", "nothing", third)
    assert (removed.returncode, removed.stderr) == (
        1, "cellar: the library has no document nothing\n")
    assert listed(lab) == [{"id": second, "title": "Newer", "uri": "x://b"}]
    assert docs(lab, "rm", "x://b").returncode == 0
    with contextlib.closing(sqlite3.connect(lab.home / "store/library.db")) as db:
        for table in ("documents", "files", "chunks", "texts"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)


def test_a_folder_gives_its_text_files(lab):
    for name in ("a.md", "deep/er/b.txt", ".git/config", ".hidden", "server.key"):
        lab.write(f"notes/{name}", "text")
    lab.write("notes/photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    (lab.workspace / "notes/loop").symlink_to(".")
    os.mkfifo(lab.workspace / "notes/fifo")
    done = docs(lab, "add", "notes/", "--uri", "n://")
    assert done.returncode == 0
    assert [row["uri"] for row in listed(lab)] == ["n://a.md", "n://deep/er/b.txt"]
    assert sorted(line.split()[2] for line in done.stderr.splitlines()) == [
        "notes/loop:", "notes/photo.png:", "notes/server.key:"]


def test_a_long_list_comes_whole(lab, client):
    for n in range(450):
        lab.write(f"many/{n}.txt", "")
    assert docs(lab, "add", "many", "--uri", "x://" + "long" * 500).returncode == 0
    assert len({row["id"] for row in listed(lab)}) == 450
    session = reader(client)
    assert evaluate(session, "await list_documents()") == listed(lab)
    assert evaluate(session, "len(set(os.listdir(root)))") == 450


def test_a_bad_file_is_refused_by_name_and_the_rest_are_added(lab):
    lab.write("good.txt", "fine")
    lab.write("a.bin", bytes(range(256)))
    lab.write("b.pdf", "%PDF-1.4\n")
    os.mkfifo(lab.workspace / "fifo")
    os.truncate(lab.write("huge.txt", ""), 64 * 2**20 + 1)
    lab.write("swollen.md", "[a]: " + "x" * 100_000 + "\n\n" + "[a] " * 1000)
    causes = {"a.bin": "binary", "b.pdf": "binary", "fifo": "regular", "huge.txt": "64 MiB",
              "swollen.md": "triple", "missing": "No such file"}
    done = docs(lab, "add", *causes, "good.txt")
    assert done.returncode == 1
    for name, cause in causes.items():
        assert cause in next(line for line in done.stderr.splitlines() if f" {name}: " in line)
    assert [row["title"] for row in listed(lab)] == ["good.txt"]


@pytest.mark.parametrize("words", [
    [], ["put"], ["add"], ["rm"], ["ls", "a", "b"], ["ls", "--uri", "x"], ["add", "a", "--json"],
    ["add", "a", "b", "--title", "t"], ["ls", "--socket", "s"]])
def test_bad_usage(lab, words):
    done = docs(lab, *words)
    assert done.returncode == 2 and done.stderr.startswith("usage:")


def test_encodings_and_line_ends(lab, client):
    text = "Café “one”\n\nsecond €5\n"
    ids = [add(lab, f"{encoding}.txt", (mark + text.replace("\n", end)).encode(encoding),
               "--uri", f"x://{encoding}/{len(mark)}")
           for encoding, mark, end in [
               ("utf-8", "", "\n"), ("utf-8", "\ufeff", "\r\n"), ("cp1252", "", "\r"),
               ("utf-16-le", "\ufeff", "\r\n"), ("utf-16-be", "\ufeff", "\n"),
               ("utf-16-le", "", "\n"), ("utf-16-be", "", "\r")]]
    session = reader(client)
    for document in ids:
        assert file_of(session, document, "content.txt") == text
        assert [item["text"] for item in items_of(session, document)] == ["Café “one”", "second €5"]


def test_text_that_only_resembles_a_pdf_is_added(lab, client):
    document = add(lab, "marks.txt", "%PDF- starts a PDF\n".encode("utf-8-sig"))
    assert file_of(reader(client), document, "content.txt") == "%PDF- starts a PDF\n"


def test_blanks_after_the_front_matters_dashes_do_not_make_it_the_title(lab):
    add(lab, "post.md", "--- \ndraft: true\n---\t\n\n# Post\n")
    assert [row["title"] for row in listed(lab)] == ["Post"]


def test_markdown_becomes_items_and_a_table_of_contents(lab, client):
    document = add(lab, "guide.md", GUIDE)
    session = reader(client)
    items = items_of(session, document)
    assert [(item["label"], item["text"]) for item in items] == [
        ("code", "---\ndraft: true\n---"), ("heading", "Guide"),
        ("paragraph", "Some plain words, and a link (https://example.org/a)."),
        ("heading", "Steps"), ("list_item", "first"), ("list_item", "nested"),
        ("list_item", "second"), ("code", "# no heading\nmake"), ("heading", "Sizes"),
        ("table", "| name | mm |\n| bolt | 8 |"), ("heading", "Index")]

    def outline(nodes):
        return [(node["title"], node["item_range"], outline(node["children"])) for node in nodes]

    assert outline(json.loads(file_of(session, document, "toc.json"))["tree"]) == [
        ("Guide", [1, 10], [("Steps", [3, 8], []), ("Sizes", [8, 10], [])]),
        ("Index", [10, 11], [])]
    [hit] = evaluate(session, "await search('nested')")
    assert hit["content"] == "\n\n".join(item["text"] for item in items[3:8])
    assert hit["doc_item_refs"] == [item["self_ref"] for item in items[3:8]]
    assert hit["labels"] == [item["label"] for item in items[3:8]]
    assert hit["chunk_id"] in items[5]["chunk_ids"]


def test_a_hit_is_widened_within_its_section(lab, client):
    words = [f"w{n}é" for n in range(6000)]
    section = "Short\n\n" + "\n\n".join(["filler " * 99 + "end"] * 3 + ["needle"] * 2)
    document = add(lab, "a.md", f"# {section}\n\n# Long\n\n{' '.join(words)}\n\n{'é' * 9000}\n")
    session = reader(client)
    [hit] = evaluate(session, "await search('needle filler')")
    assert hit["content"] == section
    [hit] = evaluate(session, "await search('w3000é')")
    assert 6000 < len(hit["content"].encode()) <= 8000 and hit["content"] in " ".join(words)
    assert "w2800é" in hit["content"] and "w3200é" in hit["content"]
    assert hit["labels"] == ["paragraph"]
    assert hit["chunk_id"] in items_of(session, document)[-2]["chunk_ids"]
    assert "\ufffd" not in evaluate(session, "await search('w5999é')")[0]["content"]


def test_search_ranks_and_takes_any_text(lab, client):
    session = reader(client)
    assert evaluate(session, "[await search('fox'), await list_documents()]") == [[], []]
    for name, text in {"once": "A fox and " + "other words " * 30, "often": "Fox, fox, foxes.",
                       "cafe": "Le café", "han": "快速的棕色狐狸。", "none": "Nothing"}.items():
        add(lab, f"{name}.txt", text, "--title", name)

    def found(*arguments):
        hits = evaluate(session, f"await search(*{arguments!r})")
        assert [hit["score"] for hit in hits] == sorted((h["score"] for h in hits), reverse=True)
        return [hit["document_title"] for hit in hits]

    assert found("FOXES") == ["often", "once"]
    assert (found("fox", 1), found("fox", 0), len(found("fox", 2**70))) == (["often"], [], 2)
    assert (found("CAFE"), found("狐狸在哪里"), found("狸"), found("狸狐")) == (
        ["cafe"], ["han"], ["han"], [])
    assert evaluate(session, "await search('狐狸')")[0]["content"] == "快速的棕色狐狸。"
    for query in ('"fox', "fox*", "NOT fox", "title:fox", "NEAR(fox", "-fox^", "'; fox --", "\0fox",
                  "\ud800 fox", "fox " * 100_000, "“fox”…"):
        assert found(query) == ["often", "once"], query[:20]
    assert found("") == found('"*()') == found("😀") == []
    fails(session.run("await search(None)"), "exception", "must be a str")
    fails(session.run("await search('fox', -1)"), "exception", "negative")
    together = evaluate(session, "await asyncio.gather(*map(search, ['fox'] * 12))")
    assert list(map(len, together)) == [2] * 12


@pytest.mark.parametrize("damage, cause", [
    ("PRAGMA user_version = 2", "newer Cellar"),
    ("PRAGMA application_id = 1", "not a Cellar library")])
def test_a_library_that_is_not_ours_is_left_alone(lab, client, damage, cause):
    add(lab, "a.txt", "fox")
    session = reader(client)
    path = lab.home / "store/library.db"
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(damage)
    before = path.read_bytes()
    done = docs(lab, "add", "a.txt")
    assert done.returncode == 1 and cause in done.stderr
    failed = fails(session.run("await search('fox')"), "exception", cause)
    assert failed["error"]["name"] == "HostError"
    assert path.read_bytes() == before

#!/usr/bin/env python3
"""Lets a session search and read documents that only this program holds.

usage: own_documents.py [SUPERVISOR]

The store here is a dictionary. The cell gets answers to three host calls, and never the store or
its credentials. This speaks the protocol of cellar-protocol(7) directly, to a private supervisor.
"""
import json
import operator
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any

STORE = {
    "kettle": ("Kettle", "Fill it to the mark.\n\nDescale it monthly with citric acid.\n"),
    "toaster": ("Toaster", "Unplug it first.\n\nEmpty the crumb tray weekly.\n"),
}

CELL = """
import os, pathlib
print(len(await list_documents()), "documents")
[hit] = await search("descale")
print("found:", hit["content"])
folder = pathlib.Path(os.environ["CELLAR_DOCUMENTS"], hit["document_id"])
print("it begins:", (folder / "content.txt").read_text().splitlines()[0])
"""

Object = dict[str, Any]


def metadata(document: str) -> Object:
    return {"id": document, "title": STORE[document][0], "uri": f"manual://{document}"}


def items(document: str) -> list[Object]:
    return [{"self_ref": f"#/items/{n}", "label": "paragraph", "text": text.strip(),
             "page_numbers": [], "chunk_ids": []}
            for n, text in enumerate(STORE[document][1].split("\n\n"))]


def list_documents() -> list[Object]:
    return [metadata(document) for document in STORE]


def search(query: str, limit: int) -> list[Object]:
    hits = [{"content": item["text"], "document_id": document, "score": score,
             "doc_item_refs": [item["self_ref"]], "labels": [item["label"]]}
            for document in STORE for item in items(document)
            if (score := sum(word in item["text"].lower() for word in query.lower().split()))]
    return sorted(hits, key=operator.itemgetter("score"), reverse=True)[:limit]


def read(document: str, name: str) -> str | None:
    if document not in STORE:
        return None
    return {
        "metadata.json": json.dumps(metadata(document)),
        "content.txt": STORE[document][1],
        "items.jsonl": "".join(json.dumps(item) + "\n" for item in items(document)),
        "toc.json": json.dumps({"tree": []}),
    }.get(name)


CALLS: dict[str, Callable[..., object]] = {
    "documents.list": list_documents, "documents.search": search, "documents.read": read}


def ask(requests: IO[str], frames: IO[str], **request: object) -> Object:
    """Answers host calls until the response comes. An `open` can have them, as well as a cell."""
    print(json.dumps({"id": 1, **request}), file=requests, flush=True)
    while (frame := json.loads(frames.readline()))["type"] != "response":
        if frame["type"] != "host_call":
            continue
        # The arguments come from the cell, and may be anything.
        try:
            answer = {"result": CALLS[frame["name"]](*frame["args"])}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps({"type": "host_response", "call": frame["call"], **answer}),
              file=requests, flush=True)
    if not frame["ok"]:
        sys.exit(frame["error"]["message"])
    return dict(frame)


def main(program: str = "supervisor") -> None:
    with subprocess.Popen([program, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          encoding="utf-8") as supervisor:
        assert supervisor.stdin and supervisor.stdout
        pipes = supervisor.stdin, supervisor.stdout
        opened = ask(*pipes, type="open", documents={"source": "host"})
        print(ask(*pipes, type="execute", session=opened["session"], code=CELL)["stdout"], end="")


if __name__ == "__main__":
    main(*sys.argv[1:])

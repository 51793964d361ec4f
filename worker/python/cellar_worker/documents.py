"""The two functions of a session that has documents. The supervisor applies its filter."""
from __future__ import annotations

import builtins

from . import _native, host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def offer() -> None:
    vars(builtins).update(search=search, list_documents=list_documents)


async def search(query: str, limit: int = 10) -> Any:
    """The passages that best match any of these words, best first.

    Each is a dict with content, document_id, score, doc_item_refs and labels.
    """
    if not isinstance(query, str):
        raise TypeError(f"the query must be a str, not {type(query).__name__}")
    if not hasattr(limit, "__index__"):
        raise TypeError(f"the limit must be an int, not {type(limit).__name__}")
    if limit < 0:
        raise ValueError(f"the limit must not be negative, but is {limit}")
    return await host.ask_async(
        _native.DOCUMENTS, {"op": "search", "query": query, "limit": int(limit)})


async def list_documents() -> list[dict[str, Any]]:
    """A dict with id, title and uri for each document. Its files are in $CELLAR_DOCUMENTS/ID/."""
    documents: list[dict[str, Any]] = []
    after = None
    while True:
        page = await host.ask_async(_native.DOCUMENTS, {"op": "list", "after": after})
        # The library answers a page at a time, and a client all at once.
        if isinstance(page, list):
            return page
        if not isinstance(page, dict) or "documents" not in page:
            raise host.HostError("documents.list must give a list")
        documents += page["documents"]
        if (after := page.get("next")) is None:
            return documents

"""Names for files and servers that say nothing about where they are."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from recbench.core.digests import digest
from recbench.core.grouping import group_by

_PATH = re.compile(r"(~[\\/]|\.\.?[\\/]|[A-Za-z]:\\|/[^/\n]+/)[^\n]+")
_URL = re.compile(r"https?://\S+")
_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def is_place(text: str) -> bool:
    """Whether all of it can only be a path or a server's address.

    >>> [is_place(t) for t in ("/home/a/b", "./b", "EleutherAI/pythia-14m", "/no_think")]
    [True, True, False, False]
    """
    return bool(_PATH.fullmatch(text) or _URL.fullmatch(text))


def short_places(places: Collection[str]) -> dict[str, str]:
    """A path keeps its last name, and the nearest folders that tell it from its namesakes.

    >>> list(short_places(["/home/a/one/out/last", "/home/a/two/out/last", "/a/r.csv"]).values())
    ['…/one/…/last', '…/two/…/last', '…/r.csv']
    """
    names = {place: _server(place) for place in places if _URL.fullmatch(place)}
    from_end = {p: re.split(r"[\\/]+", p.rstrip("/"))[::-1] for p in places if p not in names}
    for namesakes in group_by(from_end, lambda path: from_end[path][0]).values():
        kept = _telling_depths([from_end[path] for path in namesakes])
        for path in namesakes:
            parts = [part if at in kept else "…" for at, part in enumerate(from_end[path])]
            names[path] = re.sub(r"(…/)+", "…/", "/".join(["…", *filter(None, parts[::-1])]))
    return names


def _telling_depths(paths: list[list[str]]) -> list[int]:
    def kinds(depths: list[int]) -> int:
        return len({tuple("".join(path[at : at + 1]) for at in depths) for path in paths})

    kept = [0]
    for depth in range(1, max(map(len, paths))):
        kept += [depth] * (kinds([*kept, depth]) > kinds(kept))
    return kept


def _server(url: str) -> str:
    """A host's name can give away an author's institution."""
    try:
        is_here = urlsplit(url).hostname in _THIS_MACHINE
    except ValueError:
        is_here = False
    return url if is_here else f"server-{digest(url.rstrip('/'))[:6]}"

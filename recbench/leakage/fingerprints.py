"""SHA-256 fingerprints of texts, in a Bloom filter."""

import hashlib
import unicodedata
from collections.abc import Collection

from rbloom import Bloom


class Fingerprints:
    """Knows `texts` again, whatever their case and spacing, but in no other wording.

    It never misses one, and takes about `false_positives` of other texts for one of them.

    >>> known = Fingerprints(["1::1193::5"])
    >>> " 1::1193::5\\n" in known, "1,1193,5" in known
    (True, False)
    """

    def __init__(self, texts: Collection[str], false_positives: float = 1e-6) -> None:
        self._bloom = Bloom(max(len(texts), 1), false_positives, _fingerprint)
        self._bloom.update(texts)

    def __contains__(self, text: str) -> bool:
        return text in self._bloom


def _fingerprint(text: str) -> int:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    # The filter takes 128 bits.
    first = hashlib.sha256(plain.encode(errors="surrogatepass")).digest()[:16]
    return int.from_bytes(first, signed=True)

"""Which encoding a user's file is in. chardet decides; this only chooses the bytes that it is shown."""

import codecs
import heapq
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse

# Rarer encodings would only win by chance, on a file with a few accents.
_CANDIDATES = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be
    cp1252 iso8859-1 mac-roman cp1250 iso8859-2 cp1254 cp1257
    cp1251 koi8-r koi8-u cp866 iso8859-5 cp1253 cp1255 cp1256 cp874
    gb18030 big5hkscs cp932 euc_jis_2004 cp949
""".split()  # noqa: SIM905
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_START_BYTES, _PIECES, _LONGEST_PIECE = 4096, 400, 20_000
_FEW_BYTES, _PLAIN_LINES = 3, 10
_MAY_CONTINUE_A_CHARACTER = bytes(range(0x30, 0x100))
_PIECE = re.compile(rb"[\x80-\xff].{0,200}[\x30-\xff]*")
_HIGH_BYTES = re.compile(rb"[\x80-\xff]+")


def encoding_of(blocks: Iterable[bytes]) -> str | None:
    """None if the bytes are not text. Decode strictly: a byte that the detector was not shown may not fit."""
    import chardet  # slow to import

    sample = _sample(iter(blocks))
    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=_CANDIDATES, prefer_superset=True, compat_names=False
    )
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def decoded(content: bytes) -> str:
    """For a file that is small enough to read whole. Raises ValueError if it cannot be."""
    if (encoding := encoding_of([content])) is None:
        raise ValueError("it is not text")
    return content.decode(encoding)


def _sample(blocks: Iterator[bytes]) -> bytes:
    first = next(blocks, b"")
    start = first[:_START_BYTES]
    if start.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8
    if start.startswith(_WIDE_MARKS) or start.count(0) > len(start) / 50:
        return start  # wide characters cannot be cut into lines of bytes
    ranked: list[tuple[int, int, bytes]] = []
    for block in filterfalse(bytes.isascii, _cut_between_characters(chain([first], blocks))):
        ranked = heapq.nsmallest(_PIECES, {*ranked, *_beyond_ascii(block)})
    pieces = [piece for *_, piece in ranked]
    if 0 < sum(byte > 0x7F for byte in b"".join(pieces[: _FEW_BYTES + 1])) <= _FEW_BYTES:
        # Plain lines show the language, where a few accents cannot.
        plain = heapq.nsmallest(_PLAIN_LINES, set(filter(bytes.isascii, first.splitlines())), key=zlib.crc32)
        pieces += [line[:100] for line in plain]
    return _without_strays(b"".join(b"\n" + piece + b"\n" for piece in pieces))


def _cut_between_characters(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        yield (whole := block.rstrip(_MAY_CONTINUE_A_CHARACTER))
        rest = block[len(whole) :][-_LONGEST_PIECE:]
    yield rest


def _beyond_ascii(block: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Short stretches around the bytes that tell encodings apart. Hashes rank them, and not the order of the rows."""
    for line in heapq.nsmallest(_PIECES, set(filterfalse(bytes.isascii, block.splitlines())), key=zlib.crc32):
        rank = zlib.crc32(line)
        for match in _PIECE.finditer(line):
            before = line[max(0, match.start() - 200) : match.start()]
            if len(match[0]) < _LONGEST_PIECE:
                yield rank, zlib.crc32(match[0]), (before if before.isascii() else b"") + match[0]


def _without_strays(sample: bytes) -> bytes:
    """One bad byte would make the detector garble every good letter of UTF-8. Left out, it fails in decoding."""
    letters = strays = 0
    for run in _HIGH_BYTES.findall(sample):
        good = run.decode("utf-8", "ignore")
        bad = len(run) - len(good.encode())
        strays += bad
        letters += len(good) if bad <= 1 + len(good) / 4 else 0  # other encodings make a few by chance
    return sample.decode("utf-8", "ignore").encode() if letters > strays / 4 else sample

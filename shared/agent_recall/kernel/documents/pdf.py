"""A PDF holds only placed glyphs. Headings are told by their size, and paragraphs by the gaps."""

import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pypdf import PageObject, PdfReader, mult

from agent_recall.kernel.documents.text import Converted, Unreadable

MOST_PAGES = 2000
_LARGER, _BOOK, _MARGIN = 1.12, 8, 0.06
#: What programs put for a title that nobody gave.
_NO_TITLE = re.compile(r"(?i)^(?:untitled|about:blank|microsoft word - )|\.(?:docx?|pdf|html?|dvi|odt|txt)$")
_MONOSPACED = re.compile("(?i)mono|courier|consol|menlo|cmtt")
#: Ligatures, and the radicals that some fonts give for whole Chinese characters.
_STAND_INS = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
_BULLET = re.compile(r"[•◦▪●\uf0b7]\s*")
_ITEM = re.compile(r"(?:[•◦▪●\uf0b7]|[-–] |\d{1,2}[.)] )")
_BROKEN = re.compile(r"(\w{1,40})[-\u2010\u00ad]\n([a-zà-ÿ]\w*)")
_UNSPACED_BREAK = re.compile("(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff])")


class _Line(NamedTuple):
    text: str
    size: float
    height: float
    is_code: bool
    #: From the nearer of the page's top and bottom, as a share of its height.
    inset: float


def from_pdf(data: bytes) -> Converted:
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("It is an encrypted PDF. Save a copy with no password.")
    if len(reader.pages) > MOST_PAGES:
        raise Unreadable(f"It is too large: it has over {MOST_PAGES:,} pages. Split it.")
    pages = list(map(_lines, reader.pages))
    # A scanner or a browser may stamp a date or a number in the margin of a picture.
    pages = [
        [] if all(line.inset < _MARGIN for line in page) and drawn.images.keys() else page
        for page, drawn in zip(pages, reader.pages, strict=True)
    ]
    if not (sizes := Counter(line.size for page in pages for line in page for _ in line.text)):
        raise Unreadable("It is a PDF with no text, as a scanned one is. Run OCR on it first.")
    prose = Counter(line.size for page in pages for line in page if not line.is_code for _ in line.text)
    body = (prose or sizes).most_common(1)[0][0]
    larger = sorted((size for size in sizes if size > body * _LARGER), reverse=True)
    compounds = set(re.findall(r"\w+-\w+", " ".join(line.text for page in pages for line in page).lower()))
    lines, starts = list[str](), []
    for page in _without_running_lines(pages, body):
        starts.append(len(lines))
        for block in _blocks(page):
            lines += [*_written(block, larger, compounds).split("\n"), ""]
    scans = [str(at + 1) for at, page in enumerate(pages) if not page and reader.pages[at].images.keys()]
    note = f"These pages have no text, as scans have none: {', '.join(scans[:30])}." if scans else ""
    title = str((reader.metadata and reader.metadata.title) or "")
    return Converted("\n".join(lines), "" if _NO_TITLE.search(title) else title, starts, note)


def _lines(page: PageObject) -> list[_Line]:
    rows: list[list[_Line]] = [[]]
    bottom, top = float(page.mediabox.bottom), float(page.mediabox.top)

    def visit(text: str, outer: Any, inner: Any, font: Any, size: float) -> None:
        matrix, is_code = mult(inner, outer), bool(font and _MONOSPACED.search(str(font.get("/BaseFont"))))
        size = round(abs(size) * math.hypot(matrix[2], matrix[3]) * 2) / 2
        for at, part in enumerate(_STAND_INS.sub(_plain, text.replace("\0", "")).split("\n")):
            if at:
                rows.append([])
            share = ((height := matrix[5] - at * size * 1.2) - bottom) / (top - bottom or 1)
            rows[-1].append(_Line(part, size, height, is_code, min(share, 1 - share)))

    page.extract_text(visitor_text=visit)
    return [
        max(inked, key=lambda part: len(part.text))._replace(
            text="".join(part.text for part in row).rstrip(), is_code=all(part.is_code for part in inked)
        )
        for row in rows
        if (inked := [part for part in row if part.text.strip()])
    ]


def _plain(sign: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", sign[0])


def _without_running_lines(pages: Sequence[list[_Line]], body: float) -> list[list[_Line]]:
    """Those stand apart at the top or bottom, and repeat, count the pages, or are small in the margin."""

    def forms(line: _Line, number: int) -> set[tuple[object, ...]]:
        numbers = re.findall(r"^\d{1,4}\b|\b\d{1,4}$|(?i:(?<=page )\d{1,4})", line.text.strip(" -–"))
        # In a book, the words beside the number change with the chapter.
        words = "" if len(pages) >= _BOOK else re.sub(r"\d+", "", line.text)
        return {(line.text,), *((round(line.height), words, int(found) - number) for found in numbers)}

    edges = [{line: forms(line, at) for line in _edges(page, body)} for at, page in enumerate(pages)]
    counts = Counter(form for edge in edges for form in set().union(*edge.values()))
    kept = []
    for page, edge in zip(pages, edges, strict=True):
        running = {
            round(line.height)
            for line, own in edge.items()
            if max(counts[form] for form in own) >= max(2, len(pages) * 0.3)
            or (line.inset < _MARGIN and (line.size < body or line.text.strip(" -–").isdigit()))
        }
        kept.append([line for line in page if round(line.height) not in running])
    return kept


def _edges(page: Sequence[_Line], body: float) -> list[_Line]:
    heights = sorted({round(line.height) for line in page})
    pairs = (heights[:2], heights[:-3:-1]) if heights[1:] else ()
    outer = [one for one, other in pairs if abs(one - other) > body * 1.6]
    return [
        line
        for line in page
        if round(line.height) in outer and line.inset < 0.17 and line.size <= body * _LARGER
    ]


def _blocks(page: Sequence[_Line]) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    for line in page:
        if block and (
            (line.size, line.is_code) != (block[-1].size, block[-1].is_code)
            or abs(block[-1].height - line.height) > line.size * (3 if line.is_code else 1.7)
            or (not line.is_code and _ITEM.match(line.text.lstrip()))
        ):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _stops(line: str, short: int) -> bool:
    return len(line.encode()) < short and not line.endswith(("-", "\u2010", "\u00ad"))


def _written(block: Sequence[_Line], larger: Sequence[float], compounds: set[str]) -> str:
    def mended(word: re.Match[str]) -> str:
        return f"{word[1]}-{word[2]}" if f"{word[1]}-{word[2]}".lower() in compounds else word[1] + word[2]

    if block[0].is_code and block[0].size not in larger:
        return "\n".join(["````", *(line.text for line in block), "````"])
    # A line that stops well short ends there on purpose, as in a table or a list.
    lines = [" ".join(line.text.split()) for line in block]
    short = 0 if block[0].size in larger else max(40, max(map(len, lines)) // 2)
    text = _BROKEN.sub(
        mended, "".join(line + ("\r" if _stops(line, short) else "\n") for line in lines).strip()
    )
    text = re.sub(
        r"(?<![^\r])(?:[#>=]|~(?=~~)|-(?!\s))|[*`]",
        r"\\\g<0>",
        _UNSPACED_BREAK.sub("", text).replace("\n", " "),
    )
    text = text.replace("\r", "  \n")
    if block[0].size in larger and len(text) <= 200:
        return f"{'#' * min(larger.index(block[0].size) + 1, 6)} {text}"
    return f"- {text[bullet.end() :]}" if (bullet := _BULLET.match(text)) else text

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
_LARGER = 1.12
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


def from_pdf(data: bytes) -> Converted:
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("It is an encrypted PDF. Save a copy with no password.")
    if len(reader.pages) > MOST_PAGES:
        raise Unreadable(f"It is too large: it has over {MOST_PAGES:,} pages. Split it.")
    pages = list(map(_lines, reader.pages))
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
    return Converted("\n".join(lines), str((reader.metadata and reader.metadata.title) or ""), starts, note)


def _lines(page: PageObject) -> list[_Line]:
    rows: list[list[_Line]] = [[]]

    def visit(text: str, outer: Any, inner: Any, font: Any, size: float) -> None:
        matrix, is_code = mult(inner, outer), bool(font and _MONOSPACED.search(str(font.get("/BaseFont"))))
        size = round(abs(size) * math.hypot(matrix[2], matrix[3]) * 2) / 2
        for at, part in enumerate(_STAND_INS.sub(_plain, text).split("\n")):
            if at:
                rows.append([])
            rows[-1].append(_Line(part, size, matrix[5] - at * size * 1.2, is_code))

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
    """Those stand apart at the top or bottom of most pages, and differ only by the page's number."""
    edges = [
        {
            line: re.sub(rf"^\W*\d+\W*$|\b{number}\b", "#", line.text, count=1).replace(str(len(pages)), "#")
            for line in _edges(page, body)
        }
        for number, page in enumerate(pages, 1)
    ]
    counts = Counter(form for edge in edges for form in set(edge.values()))
    running = {form for form, count in counts.items() if count >= max(2, len(pages) * 0.4) or form == "#"}
    return [
        [line for line in page if edge.get(line) not in running]
        for page, edge in zip(pages, edges, strict=True)
    ]


def _edges(page: Sequence[_Line], body: float) -> list[_Line]:
    heights = sorted({round(line.height) for line in page})
    outer = (
        [one for one, other in (heights[:2], heights[:-3:-1]) if abs(one - other) > body * 1.6]
        if heights[1:]
        else []
    )
    return [line for line in page if round(line.height) in outer and line.size <= body * _LARGER]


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


def _written(block: Sequence[_Line], larger: Sequence[float], compounds: set[str]) -> str:
    def mended(word: re.Match[str]) -> str:
        return f"{word[1]}-{word[2]}" if f"{word[1]}-{word[2]}".lower() in compounds else word[1] + word[2]

    if block[0].is_code and block[0].size not in larger:
        return "\n".join(["````", *(line.text for line in block), "````"])
    text = _BROKEN.sub(mended, "\n".join(" ".join(line.text.split()) for line in block))
    text = re.sub(r"^[#>]|^~(?=~~)|[*`]", r"\\\g<0>", _UNSPACED_BREAK.sub("", text).replace("\n", " "))
    if block[0].size in larger and len(text) <= 200:
        return f"{'#' * min(larger.index(block[0].size) + 1, 6)} {text}"
    return f"- {text[bullet.end() :]}" if (bullet := _BULLET.match(text)) else text

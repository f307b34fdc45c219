"""Word's documents, by their styles."""

import io
import zipfile

import mammoth

from agent_recall.kernel.documents.html import from_markup
from agent_recall.kernel.documents.text import Converted, Unreadable

_LARGEST_XML = 30_000_000
_OLE = b"\xd0\xcf\x11\xe0"
_CODE = ("Code", "Source Code", "HTML Preformatted", "Preformatted Text")
_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        "p[style-name^='toc'] => !",
        "r[style-name='Verbatim Char'] => code",
        *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE),
    ]
)


def from_docx(data: bytes) -> Converted:
    if data.startswith(_OLE):
        raise Unreadable("It is encrypted, or in Word's old format. Save it as .docx with no password.")
    with zipfile.ZipFile(file := io.BytesIO(data)) as archive:
        if sum(one.file_size for one in archive.infolist() if "/media/" not in one.filename) > _LARGEST_XML:
            raise Unreadable(f"It is too large: it unpacks to over {_LARGEST_XML // 10**6} MB. Split it.")
    unopened = mammoth.images.img_element(lambda _: {})
    html = mammoth.convert_to_html(
        file, style_map=_STYLES, include_embedded_style_map=False, convert_image=unopened
    )
    return from_markup(html.value, keeps_ids=False)

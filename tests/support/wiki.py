"""Wikis built through the API, and documents of each format."""

import io
import json
import zipfile
from base64 import b64encode

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.support.world import ok

DEPLOY = """# Deploying

Releases go out on Tuesdays. See [rolling back](ops/rollback.md#database).

## Approval

The release captain approves with `shipctl approve`.
"""
ROLLBACK = """# Rollback runbook

Stay calm.

## Database

Restore the snapshot with restoreFromSnapshot, then read [[Deploying#Approval|the rules]].
"""
DOCUMENTS = {"deploy.md": DEPLOY, "ops/rollback.md": ROLLBACK}


class Wiki:
    def __init__(self, world, caller, name="handbook", project=None):
        self.world, self.caller = world, caller
        wanted = {"kind": "wiki", "name": name, "project": project}
        self.id = ok(caller.put("/api/knowledge", json=wanted))["knowledge"]["id"]
        self.path = f"/api/wikis/{self.id}"

    def send(self, files, **more):
        raw = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
        files = [{"path": path, "data": b64encode(data).decode()} for path, data in raw.items()]
        return self.caller.post(f"{self.path}/uploads", json={"files": files, **more})

    def upload(self, files, **more):
        ok(self.send(files, **more))
        self.world.settle()
        return self

    def get(self, part=""):
        return ok(self.caller.get(self.path + part))

    @property
    def facts(self):
        return self.get()["knowledge"]

    def titles(self):
        return sorted(page["title"] for page in self.get("/pages")["pages"])

    def skipped(self):
        return {
            s["path"]: s["cause"] for s in ok(self.caller.get(f"/api/knowledge/{self.id}/skipped"))["skipped"]
        }

    def page(self, ref):
        return ok(self.caller.post("/api/wikis/read", json={"wiki": self.id, "page": ref}))["page"]

    def search(self, query):
        return ok(self.caller.post("/api/wikis/search", json={"wiki": self.id, "query": query}))["results"]

    def edit(self, ref, markdown):
        page = self.page(ref)
        change = {"markdown": markdown, "revision": page["revision"]}
        return ok(self.caller.put(f"{self.path}/pages/{page['id']}", json=change))["page"]


def build_wiki(world, caller, files=DOCUMENTS, name="handbook", project=None):
    """Ready on return. A document's id is also that of its first page."""
    return Wiki(world, caller, name, project).upload(files)


def write(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def writes_topics(_system, prompt):
    """As a model would: one topic of all sections, a statement for each, and two that cite nothing real."""
    asked = json.loads(prompt)
    if "outline" in asked:
        return json.dumps(
            {"topics": [{"title": "Releases", "sections": [s["number"] for s in asked["outline"]]}]}
        )
    said = [{"text": f"In short: {s['text']}", "sections": [s["number"]]} for s in asked["sections"]]
    return json.dumps({"statements": [*said, {"text": "Invented.", "sections": [99]}, {"text": "Invented."}]})


def pdf(*pages, password=None):
    """Each page is a list of lines: a height, a size and the text. Bytes are a page's own drawing."""

    def names(**entries):
        return DictionaryObject(
            {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
        )

    writer, file = PdfWriter(), io.BytesIO()
    for lines in pages:
        page, stream = writer.add_blank_page(612, 792), DecodedStreamObject()
        page[NameObject("/Resources")] = names(
            Font=names(F=names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica"))
        )
        drawn = (
            lines
            if isinstance(lines, bytes)
            else "".join(f"BT /F {s} Tf 72 {y} Td ({t}) Tj ET\n" for y, s, t in lines).encode()
        )
        stream.set_data(drawn)
        page.replace_contents(stream.flate_encode())
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def docx(*blocks, padding=0):
    """Each block is a style and its text, or a table's rows."""

    def paragraph(style, text):
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'

    def table(rows):
        cells = ("".join(f"<w:tc>{paragraph('Normal', cell)}</w:tc>" for cell in row) for row in rows)
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"

    body = "".join(table(block) if isinstance(block, list) else paragraph(*block) for block in blocks)
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "word/document.xml", f"<w:document {space}><w:body>{body}{' ' * padding}</w:body></w:document>"
        )
    return file.getvalue()

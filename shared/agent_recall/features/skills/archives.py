"""A skill as a zip file with its folder inside, which is how agents' own apps take one."""

import io
import stat
import zipfile

from agent_recall.features.skills.models import Folder


def zipped(folder: Folder) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for file in folder.files:
            entry = zipfile.ZipInfo(f"{folder.folder_name}/{file.path}")
            entry.create_system = 3  # Unix, without which a run bit is ignored.
            entry.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return data.getvalue()

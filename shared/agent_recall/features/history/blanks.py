"""Where a purge has blanked a session. The client's file still holds the words, and may be sent again.

So each text that was changed is kept as its hash, with the places to blank.
"""

from typing import Self

from pydantic_core import from_json, to_json

from agent_recall.features.history.portable import Attachment, Piece
from agent_recall.features.history.store import folder
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.ids import digest
from agent_recall.kernel.purging import Needle, Spans, blanked, edited
from agent_recall.ports.blobs import Blobs

TITLES = ("title", "opening", "cwd", "branch")


class Blanks:
    def __init__(self, texts: dict[str, Spans], files: list[str]) -> None:
        self._texts = texts
        #: The ids of attachments that were removed.
        self.files = files

    @classmethod
    def load(cls, blobs: Blobs, owner: str, name: str) -> Self:
        return cls(*from_json(blobs.get(f"{folder(owner, name)}/blanks") or b"[{}, []]"))

    def save(self, blobs: Blobs, owner: str, name: str) -> None:
        blobs.put(f"{folder(owner, name)}/blanks", to_json([self._texts, self.files]))

    def learn(self, needle: Needle, text: str) -> str:
        if spans := needle.spans(text):
            self._texts[digest(text)[:32]] = spans
        return blanked(text, spans)

    def apply(self, text: str) -> str:
        for _ in range(100):  # Each purge blanked what the one before had left.
            if (spans := self._texts.get(digest(text)[:32])) is None:
                break
            text = blanked(text, spans)
        return text

    def over(self, piece: Piece) -> Piece:
        messages = [
            message.model_copy(
                update={
                    "text": self.apply(message.text),
                    "tool_name": message.tool_name and self.apply(message.tool_name),
                    "attachments": message.attachments and list(map(self._attachment, message.attachments)),
                }
            )
            for message in piece.messages
        ]
        try:
            records = b"".join(
                to_json(edited(from_json(line), self.apply)) + b"\n"
                for line in piece.records.split("\n")
                if line
            )
        except ValueError:
            raise Invalid("`records` should be JSON Lines.") from None
        titles = {name: self.apply(text) for name in TITLES if (text := getattr(piece, name))}
        files = list(map(self._attachment, piece.files))
        return piece.model_copy(
            update={"messages": messages, "records": records.decode(), "files": files, **titles}
        )

    def _attachment(self, file: Attachment) -> Attachment:
        is_removed = (file.id or file.digest()) in self.files
        named = {"name": file.name and self.apply(file.name)}
        return file.model_copy(
            update=named | ({"id": file.id or file.digest(), "data": None} if is_removed else {})
        )

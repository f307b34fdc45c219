"""What models that run in this process share: finding their files, and which scripts they can read."""

import io
import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
#: Gives a model's file by its name, if the model has it.
Find = Callable[[str], Path | None]

#: English models carry a few hundred stray characters of other scripts, and know nothing of them.
_TOKENS_OF_A_KNOWN_SCRIPT = 1500


@lru_cache(maxsize=20_000)
def _script(letter: str) -> str:
    script = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if script in ("HIRAGANA", "KATAKANA") else script


class Scripts:
    def __init__(self, vocabulary: Iterable[str]) -> None:
        tokens = Counter(_script(token[-1]) for token in vocabulary if token[-1:].isalpha())
        self._known = {script for script, count in tokens.items() if count >= _TOKENS_OF_A_KNOWN_SCRIPT}

    def cover(self, text: str) -> bool:
        """Whether most of the text is in scripts that the vocabulary knows."""
        if text.isascii():
            return "LATIN" in self._known
        letters = Counter(_script(letter) for letter in text if letter.isalpha())
        letters["CJK"] *= 3  # One character says about as much as three letters.
        return 2 * sum(letters[script] for script in self._known) > letters.total()


def fetch(model: str, pick: Callable[[Find], T], title: str, progress: Callable[[str], None]) -> T:
    """What `pick` takes from a folder or the hub. A model that is already here costs no request.

    `pick` raises FileNotFoundError if it lacks a file. A download goes to `progress`, and in quarters to
    the log under `title`.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        return pick(lambda name: folder / name if (folder / name).is_file() else None)
    try:
        return pick(partial(_cached, model))
    except FileNotFoundError:
        return pick(partial(_download, model, title, progress))


def cause_of(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def _cached(model: str, name: str) -> Path | None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model, name)
    return Path(found) if isinstance(found, str) else None


def _download(model: str, title: str, progress: Callable[[str], None], name: str) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from tqdm import tqdm

    class Meter(tqdm):  # type: ignore[type-arg]
        quarter = -1

        def display(self, *_: Any, **__: Any) -> Any:
            size = self.total or 0
            share = self.n / size if size else 0
            progress(detail := f"downloading {model}, {name}: {share:.0%}")
            if int(share * 4) > self.quarter and size > 5_000_000:
                self.quarter = int(share * 4)
                log.info("%s: %s of %.0f MB", title, detail, size / 1e6)

        def __init__(self, *, total: float | None = None, initial: float = 0, **_: Any) -> None:
            super().__init__(total=total, initial=initial, leave=True, file=io.StringIO())

    try:
        return Path(hf_hub_download(model, name, tqdm_class=Meter))
    except RemoteEntryNotFoundError:
        return None

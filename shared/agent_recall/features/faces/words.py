"""The console's languages. English is the source, and each package's `zh.toml` maps it to Chinese."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

from markupsafe import Markup, escape

Language = Literal["en", "zh"]
_CODE = re.compile(r"`([^`]+)`")


def msg(text: str) -> str:
    """Marks a text that is translated later, where it is shown."""
    return text


def with_code(text: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


#: For the console's own texts, which are few and come back in every row.
_own_text = lru_cache(maxsize=2048)(with_code)


class Words:
    def __init__(self, language: Language, catalogue: Mapping[str, str]) -> None:
        self.language = language
        self._catalogue = catalogue

    def known(self, text: str) -> str:
        """A text from elsewhere, such as an error: in this language if the catalogue has it."""
        return self._catalogue.get(text, text)

    def plain(self, text: str, /, **values: object) -> str:
        return self.known(text).format(**values)

    def html(self, text: str, /, **values: object) -> Markup:
        """Backticks mark code. Values are escaped, and are never taken for markup."""
        return _own_text(self.known(text)).format(**values)

    def counted(self, one: str, many: str, count: int, /, **values: object) -> str:
        """The count is `{n}`. Chinese has no plural, so its catalogue holds the singular alone."""
        text = self._catalogue.get(one) or (one if count == 1 else many)
        return text.format(n=f"{count:,}", **values)

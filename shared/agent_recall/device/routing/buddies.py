"""CodeBuddy and WorkBuddy list custom models in `models.json`, each with an address and a key."""

import os
from pathlib import Path

from agent_recall.device.clients.json_file import JsonText
from agent_recall.device.home import DeviceError
from agent_recall.device.routing.proxy import Proxy
from agent_recall.device.routing.target import Changes, Document, Shell, Target

_ROUTE = "/chat/completions"


class BuddyTarget(Target):
    caveat = (
        " It can send no header of ours, so the keys of its custom models are stored on the server, "
        "encrypted, and our token takes their place."
    )

    def __init__(self, title: str) -> None:
        self.name, self.title = title.lower(), title

    @property
    def file(self) -> Path:
        return Path.home() / f".{self.name}" / "models.json"

    def parse(self, text: str) -> Document:
        return JsonText(text, or_array=True)

    def is_installed(self) -> bool:
        return self.file.exists()

    def through(self, proxy: Proxy, settings: Document, shell: Shell) -> Changes:
        at = () if isinstance(settings.get([]), list) else ("models",)
        listed, changes = settings.get(at), Changes()
        for model in listed if isinstance(listed, list) else []:
            match model:
                case {"id": str(name), "url": str(url), "apiKey": str(key)} if key:
                    url, key = (os.path.expandvars(text) if "${" in text else text for text in (url, key))
                    if "${" in url + key:
                        raise DeviceError(f"The model {name} names a variable that is not set in this shell.")
                    base_url = url.rstrip("/").removesuffix(_ROUTE)
                    changes[*at, name, "url"] = proxy.address(base_url, key, self.name) + url.removeprefix(
                        base_url
                    )
                    changes[*at, name, "apiKey"] = proxy.token
        if not changes:
            raise DeviceError(
                f"{self.file} has no custom model with an id, a url and an apiKey. Add one first: "
                "the built-in models cannot go through a proxy."
            )
        return changes

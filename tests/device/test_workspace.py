import pytest

from agent_recall.device.workspace import locate
from agent_recall.kernel.remotes import normalise_remote


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Acme/api.git",
        "ssh://git@example.com:2222/acme/api",
        "https://example.com/acme/api/",
        "https://user:p%40ss@example.com/acme/api.git",
        "https://user:pa/ss@example.com/acme/api.git",
        "https://example.com/acme/api.git?token=secret",
    ],
)
def test_every_spelling_of_a_remote_is_one(url):
    assert normalise_remote(url) == "example.com/acme/api"


def test_a_clone_of_a_folder_is_that_folders_project(device):
    origin = device.repository("api")
    device.git(device.home, "clone", str(origin), "copy")

    assert locate(str(device.home / "copy")).workspace == locate(str(origin)).workspace


def test_a_repository_of_dotfiles_does_not_swallow_every_folder(device):
    device.git(device.home, "init")
    (device.home / "notes").mkdir()

    assert locate(str(device.home / "notes")).project == "notes"

import pytest

from agent_recall.kernel.code_graph import Edge, Symbol
from tests.analysis.project import Project

STORE = """
    from typing import Self
    def load(): ...
    class Store:
        def __init__(self): ...
        def __enter__(self) -> Self: ...
        def save(self): ...
        @classmethod
        def opened(cls):
            return cls()
"""
LIBRARY = {
    "app/__init__.py": "from .disk import Store as Disk\nfrom .cloud import *",
    "app/disk.py": STORE,
    "app/cloud.py": STORE,
}


def calls(code):
    return Project(LIBRARY | {"app/main.py": code}).targets("app/main.py:run")


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("from app.disk import load\ndef run(): load()", "app/disk.py:load"),
        ("from .cloud import load as fetch\ndef run(): fetch()", "app/cloud.py:load"),
        ("import app.disk\ndef run(): app.disk.load()", "app/disk.py:load"),
        ("import app.cloud as c\ndef run(): c.load()", "app/cloud.py:load"),
        ("from . import disk\ndef run():\n f = disk.load\n f()", "app/disk.py:load"),
        ("from .disk import load\ndef run(f=load): f()", "app/disk.py:load"),
        ("def late():\n global load\n from .disk import load\ndef run(): load()", "app/disk.py:load"),
        ("from app import *\ndef run(): load()", "app/cloud.py:load"),
        ("from app import Disk\ndef run(): Disk.opened()", "app/disk.py:Store.opened"),
        ("from .disk import load\ndef run():\n from .cloud import load\n load()", "app/cloud.py:load"),
        ("from .disk import load\ndef run():\n def load(): ...\n load()", "app/main.py:run.load"),
        ("from .disk import load\ndef run():\n [1 for load in ()]\n load()", "app/disk.py:load"),
    ],
)
def test_a_name_in_two_modules_is_told_apart(code, target):
    assert calls(code) == {target}


@pytest.mark.parametrize(
    "code",
    [
        "def run(): load()",
        "from json import load\ndef run(): load()",
        "from .disk import load\ndef run(load): load()",
        "from .disk import load\ndef run(): [load() for load in ()]",
        "from .disk import load\ndef run(): return lambda load: load()",
        "from PIL import Image\ndef run(image: Image): image.save()",
        "import outside\ndef run(): outside.make().save()",
    ],
)
def test_a_shadowed_or_outside_name_leads_nowhere(code):
    assert calls(code) == set()


@pytest.mark.parametrize(
    "code",
    [
        "def run(x: Disk): x.save()",
        "def run(x: 'Disk | None'): x.save()",
        "def run(x: Optional[Disk]): x.save()",
        "def run(*x: Disk): x[0].save()",
        "Alias = Optional[Disk]\ndef run(x: Alias): x.save()",
        "def run(x: dict[str, list[Disk]]):\n for _, some in x.items():\n  some[0].save()",
        "def run(x: Disk):\n with x as y: y.save()",
        "def run(x: Disk | Store):\n if isinstance(x, Disk): x.save()",
        "def run(x: Disk | Store):\n if isinstance(x, Store): return\n x.save()",
        "class Box(Generic[T]):\n top: T\ndef run(b: Box[Disk]): b.top.save()",
        "def run(x: Store, y: Disk):\n x = y\n x.save()",
        "class A:\n def __init__(self, x: Disk): self.x = x\ndef run(a: A): a.x.save()",
        "class A:\n @property\n def x(self) -> Disk: ...\ndef run(a: A): a.x.save()",
    ],
)
def test_a_receiver_is_known_by_its_type(code):
    assert calls(f"from app import Disk, Store\n{code}") == {"app/disk.py:Store.save"}


def test_inheritance_leads_to_the_nearest_method():
    project = Project(
        LIBRARY
        | {
            "main.py": """
                from app import Disk
                class Quiet(Disk): ...
                class Cached(Disk):
                    def save(self): super().save()
                class Both(Quiet, Cached): ...
                def make(): Both()
                def run(): Both.opened().save()
            """
        }
    )

    assert project.targets("main.py:Cached", "inherits") == {"app/disk.py:Store"}
    assert project.targets("main.py:Cached.save", "overrides") == {"app/disk.py:Store.save"}
    assert project.targets("main.py:Cached.save") == {"app/disk.py:Store.save"}
    assert project.targets("main.py:make") == {"main.py:Both", "app/disk.py:Store.__init__"}
    assert project.targets("main.py:run") == {"app/disk.py:Store.opened", "main.py:Cached.save"}


def test_only_a_rare_method_name_is_guessed():
    many = "".join(f"class C{n}:\n def often(self): ...\n" for n in range(4))
    code = f"{many}class L:\n def append(self): ...\ndef run(x): x.save(); x.often(); x.append()"

    assert calls(code) == {"app/disk.py:Store.save?", "app/cloud.py:Store.save?"}


@pytest.mark.parametrize(
    ("package", "caller", "root_name"),
    [
        ("app/", "tests/t.py", ""),
        ("src/app/", "tests/t.py", ""),
        ("libs/a/src/app/", "b/t.py", ""),
        ("", "t.py", "app"),
    ],
)
def test_a_package_is_found_in_each_layout(package, caller, root_name):
    files = {f"{package}__init__.py": "", f"{package}json.py": "def load(): ..."}
    code = "import json\nfrom app.json import load\ndef run(): load()\ndef other(): json.load()"

    project = Project(files | {caller: code}, root_name)

    assert project.targets(f"{caller}:run") == {f"{package}json.py:load"}
    assert project.targets(f"{caller}:other") == set()


def test_a_star_brings_only_what_a_module_lists():
    files = {"a.py": "__all__ = ['f']\ndef f(): ...\ndef g(): ...", "b.py": "from a import *\nf()\ng()"}

    assert Project(files).targets("b.py") == {"a.py:f"}


def test_a_test_calls_its_fixtures():
    fixture = "from app import {0}\n@pytest.fixture(scope='module')\ndef store():\n yield {0}()"
    files = {"conftest.py": fixture.format("Store"), "tests/conftest.py": fixture.format("Disk")}

    project = Project(LIBRARY | files | {"tests/test_a.py": "def test_a(store): store.save()"})

    assert project.targets("tests/test_a.py:test_a") == {"tests/conftest.py:store", "app/disk.py:Store.save"}


def test_symbols_and_edges_have_their_lines():
    code = "from a import LIMIT, mark\nclass TestIt:\n @mark\n def test_it(self,\n  x) -> None:\n  pass\n"

    graph = Project({"a.py": "LIMIT = 1\ndef mark(f): ...", "test_a.py": code}).graphs["test_a.py"]

    assert graph.symbols == [
        Symbol("TestIt", "class", 2, 2, 6, "class TestIt"),
        Symbol("TestIt.test_it", "method", 4, 3, 6, "def test_it(self, x) -> None", is_test=True),
    ]
    assert graph.edges == [
        Edge("imports", "", 1, "a.py", "LIMIT"),
        Edge("imports", "", 1, "a.py", "mark"),
        Edge("calls", "TestIt", 3, "a.py", "mark"),
    ]

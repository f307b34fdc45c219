import random
import sqlite3
from contextlib import closing

import pytest

from agent_recall.device.analysis.engine import Analysis
from tests.analysis.project import Project

#: Lines from which each file is drawn. They define, pass on and use the same few names, in cycles too.
PYTHON = [
    *(f"from {module} import {name}" for module in ("a", "b", "p", "p.c") for name in ("*", "f", "K")),
    "def f(): return K()",
    "def f(): ...",
    "class K:\n def m(self): return f()",
    "class L(K):\n def m(self): ...",
    "class M:\n def m(self): ...\nclass N:\n def m(self): ...",
    "def use(x): f().m().m(); x.m(); K()",
]
SCRIPT = [
    *(f"export * from '{module}';" for module in ("./a", "./b", "lib")),
    *(f"import {{ f, K }} from '{module}';" for module in ("./a", "./b", "lib")),
    "export function f() { return new K() }",
    "export class K { m() { return f() } }",
    "class L extends K { m() {} }",
    "function use(x) { f().m().m(); x.m() }",
]
GO = [
    'import . "app/p"',
    "type K struct{}",
    "type I interface { M() K }",
    "func (k K) M() K { return F() }",
    "func F() K { return K{} }",
    "func use() { F().M().M() }",
]
JAVA = [
    "package p;",
    "import p.*;",
    "class K { K m() {} }",
    "class K extends L {}",
    "class L { K m() {} }",
    "class U extends K { K m() { new K().m().m(); } }",
]
RUST = [
    *("mod a;", "mod b;", "pub use crate::a::*;", "pub use super::*;", "use app::b::K;"),
    "pub struct K;",
    "pub trait T { fn m(&self) -> K; }",
    "impl T for K { fn m(&self) -> K { f() } }",
    "pub fn f() -> K { f().m().m() }",
]
PROJECTS = {
    "python": dict.fromkeys(["a.py", "b.py", "p.py", "p/__init__.py", "p/c.py", "src/a/__init__.py"], PYTHON),
    "script": dict.fromkeys(["a.ts", "a.js", "b.js", "b/index.ts"], SCRIPT)
    | {
        "tsconfig.json": ['{"compilerOptions": {"paths": {"lib": ["./a"]}}}'],
        "b/package.json": ['{"name": "lib"}'],
    },
    "go": dict.fromkeys(["a.go", "b.go", "p/a.go", "p/b.go"], GO) | {"go.mod": ["module app"]},
    "java": dict.fromkeys(["A.java", "B.java", "p/A.java", "p/B.java"], JAVA),
    "rust": dict.fromkeys(["src/lib.rs", "src/a.rs", "src/b.rs", "src/a/b.rs"], RUST)
    | {"Cargo.toml": ["package.name = 'app'"]},
}


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


def change(db, files):
    """Apply changes as a new process would, and return the paths whose graphs come back."""
    analysis = Analysis(db)
    for path, source in files.items():
        analysis.put(path, source.encode())
    return {graph.path for graph in analysis.graphs()}


@pytest.mark.parametrize("language", PROJECTS)
def test_any_changes_give_the_graphs_of_a_fresh_build(db, language):
    chance, lines = random.Random(language), PROJECTS[language]
    files, graphs, crossings = {}, {}, 0
    for _ in range(120):
        analysis = Analysis(db)
        for path in chance.choices(list(lines), k=chance.randint(1, 3)):
            if chance.random() < 0.25:
                analysis.remove(path)
                files.pop(path, None)
                graphs.pop(path, None)
            else:
                share = min(0.5, 5 / len(lines[path]))
                files[path] = "".join(f"{line}\n" for line in lines[path] if chance.random() < share).encode()
                analysis.put(path, files[path])
        graphs |= {graph.path: graph for graph in analysis.graphs()}

        assert graphs == Project(files).graphs
        crossings += any(edge.path != path for path, graph in graphs.items() for edge in graph.edges)
    assert crossings > 30


def test_a_change_reaches_only_the_files_that_depend_on_it(db):
    store = "class Store:\n def save(self): ...\n"
    change(
        db,
        {
            "store.py": f"{store}def make() -> Store: ...",
            "front.py": "from store import *",
            "user.py": "import front\nfront.make().save()",
            "early.py": "import front\nfront.later()",
        },
    )

    assert change(db, {}) == set()
    assert change(db, {"store.py": f"\n\n{store}def make() -> Store:\n print(1)"}) == {"store.py"}
    assert change(db, {"store.py": f"{store}def make() -> int: ..."}) == {"store.py", "user.py"}
    assert change(db, {"store.py": f"{store}def make() -> int: ...\nlater = make"}) == {
        "store.py",
        "early.py",
    }


def test_an_unfinished_run_is_repeated(db):
    analysis = Analysis(db)
    analysis.put("a.py", b"")
    analysis.put("b.py", b"")
    next(analysis.graphs())

    assert change(db, {}) == {"a.py", "b.py"}


def test_a_renamed_folder_is_resolved_again(db):
    change(db, {"__init__.py": "def f(): ...", "a.py": "import app\napp.f()"})

    graphs = {graph.path: graph for graph in Analysis(db, "app").graphs()}

    assert [edge.target for edge in graphs["a.py"].edges if edge.kind == "calls"] == ["f"]


def test_committing_is_left_to_the_caller(db):
    change(db, {"a.py": "def f(): ..."})
    db.rollback()

    assert db.execute("SELECT count(*) FROM analysis_files").fetchone() == (0,)

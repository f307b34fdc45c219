"""The short cuts that the local index takes once it is large."""

from array import array
from contextlib import closing

import numpy as np
import psutil

from agent_recall.backends.local import keywords
from agent_recall.backends.local.search import LocalSearchIndex
from agent_recall.backends.local.term_maker import TermMaker
from agent_recall.kernel.terms import spaced_terms
from agent_recall.ports.search import Document, Where

MINE = Where((frozenset(["mine"]),))


def test_the_nearest_of_many_vectors_are_found_under_a_filter_also_after_removals_and_a_restart(tmp_path):
    chance = np.random.default_rng(1)
    rows = (
        1
        + chance.standard_normal((300, 200))[np.arange(6000) % 300]
        + 0.5 * chance.standard_normal((6000, 200))
    )
    rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
    documents = [
        Document(
            str(n), ["a"], frozenset(["mine" if n % 7 else "theirs"]), 0, vector=array("f", row.tobytes())
        )
        for n, row in enumerate(rows)
    ]

    def check(index, live):
        for number in range(0, 300, 30):
            exact = [n for n in np.argsort(-(rows @ rows[number])).tolist() if n % 7 and n in live][:3]
            found = {int(hit.id) for hit in index.by_vector(documents[number].vector, MINE, 10, [])}
            assert set(exact) <= found <= {n for n in live if n % 7}

    with closing(LocalSearchIndex(tmp_path / "index")) as index:
        for start in range(0, 6000, 1000):
            index.write(documents[start : start + 1000])
        check(index, range(6000))
        index.write(remove=[str(n) for n in range(3500)])
        check(index, range(3500, 6000))
    with closing(LocalSearchIndex(tmp_path / "index")) as index:
        check(index, range(3500, 6000))


def test_better_matches_of_others_neither_show_nor_crowd_out(tmp_path, monkeypatch):
    monkeypatch.setattr(keywords, "_LARGE", 10)
    mine = [
        Document(f"m{n}", ["kiwi" if n < 3 else "plum", "x", "y"], frozenset(["mine"]), 0) for n in range(200)
    ]
    theirs = [Document(f"t{n}", ["kiwi", "kiwi"], frozenset(["theirs"]), 0) for n in range(20)]

    with closing(LocalSearchIndex(tmp_path / "index")) as index:
        index.write([*mine, *theirs])

        for limit in (3, 50):
            found = index.by_terms({"kiwi": 1}, MINE, limit)
            assert sorted(candidate.id for candidate in found.candidates) == ["m0", "m1", "m2"]
            assert (found.documents, found.documents_with) == (200, {"kiwi": 3})


def test_terms_from_the_second_process_are_the_same_also_if_it_dies():
    texts, before = ["getUserById 数据库 went " * 20_000, ""], set(psutil.Process().children())

    with closing(TermMaker()) as make:
        assert make(texts) == list(map(spaced_terms, texts))
        (worker,) = set(psutil.Process().children()) - before
        worker.kill()
        assert make(texts) == make(texts) == list(map(spaced_terms, texts))

    assert set(psutil.Process().children()) <= before

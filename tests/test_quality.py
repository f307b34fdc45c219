"""A quick look at the figures of docs/benchmarks.md, with floors a little below them."""

from statistics import mean, median

import pytest

from benchmarks import harness, silence


@pytest.mark.usefixtures("model")
def test_the_hook_finds_the_right_memory_and_otherwise_stays_silent():
    tally, plain = silence.Tally(), silence.Tally()

    for folder in harness.CODING_SETS:
        with silence.local(folder) as (hook, best_three):
            tally.add(folder, hook)
            plain.add(folder, best_three)

    assert mean(plain.right["right"]) >= 0.88
    assert mean(tally.right["right"]) >= 0.82
    assert mean(tally.right["silent"]) >= 0.88
    assert median(tally.sizes) <= 300

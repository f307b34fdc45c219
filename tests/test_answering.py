"""The question-answering benchmark, on sets of our own making in the public sets' layouts."""

import csv
import json
import re

import pytest

from benchmarks import answering, public_sets

TURNS = [
    {"role": "system", "content": "Current user persona: a baker in Porto."},
    {"role": "user", "content": "I prefer green tea in the morning."},
    {"role": "assistant", "content": "Noted."},
    {"role": "system", "content": "Current user persona: a baker in Porto."},
    {"role": "user", "content": "In the morning I now drink cocoa."},
]


@pytest.fixture
def data(tmp_path):
    for name in ("longmemeval", "personamem"):
        (tmp_path / name).mkdir()
    entry = {
        "question_id": "1",
        "question_type": "single-session-user",
        "question": "What do I like in the morning?",
        "question_date": "2023/05/30 (Tue) 23:40",
        "answer": "green tea",
        "answer_session_ids": ["answer_1"],
        "haystack_session_ids": ["answer_1"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21"],
        "haystack_sessions": [TURNS[1:3]],
    }
    (tmp_path / "longmemeval" / "set.json").write_text(json.dumps([entry]))
    (tmp_path / "personamem" / "shared_contexts_32k.jsonl").write_text(json.dumps({"c": TURNS}) + "\n")
    row = {
        "question_type": "recall",
        "user_question_or_message": "What do I like in the morning?",
        "correct_answer": "(b)",
        "all_options": "['(a) Coffee', '(b) Tea']",
        "shared_context_id": "c",
        "end_index_in_shared_context": 3,
    }
    with (tmp_path / "personamem" / "questions_32k.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    return tmp_path


@pytest.fixture
def run(data, scripted, monkeypatch, capsys):
    monkeypatch.setenv("AGENT_RECALL_EMBEDDER", "off")
    scripted.finds(
        "I prefer green tea in the morning.", "Prefers green tea in the morning.", type="preference"
    )

    def answer(system, prompt):
        if prompt.startswith("{"):
            return scripted.answer(system, prompt)
        if "Reference:" in prompt:
            return "Yes." if "green tea" in prompt.partition("Response:")[2] else "No."
        return "It is green tea. Answer: (b)" if "green tea" in prompt else "Perhaps coffee. Answer: (a)"

    def run(name, *more):
        model = ["--provider", "compatible", "--model", "gpt-5", "--base-url", scripted.service.url]
        answering.main([str(data), name, *model, *more])
        return capsys.readouterr().out

    scripted.service.answer = answer
    return run


@pytest.mark.parametrize("name", ["longmemeval", "personamem"])
def test_each_arm_is_scored_by_what_it_was_given(run, scripted, name):
    printed = run(name, "--tokens", "100000")

    scores = {arm: re.search(rf"{arm} +([\d.]+)", printed)[1] for arm in answering.ARMS}
    assert scores == {"no memory": "0.0", "plain BM25": "100.0", "Agent Recall": "100.0"}
    assert any("<agent-recall" in prompt and "green tea" in prompt for prompt in scripted.prompts)
    assert any(prompt.startswith("{") for prompt in scripted.prompts)
    assert not any("cocoa" in prompt or "answer_1" in prompt for prompt in scripted.prompts)


def test_nothing_is_spent_without_a_limit_and_a_run_that_meets_it_has_no_score(run, scripted):
    assert "about" in run("longmemeval")
    with pytest.raises(SystemExit, match="no score"):
        run("longmemeval", "--tokens", "50")

    assert not scripted.prompts


def test_a_missing_set_is_named(data):
    with pytest.raises(SystemExit, match=r"questions_128k\.csv is missing"):
        list(public_sets.personamem(data, "128k"))


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("Not (a), since she bakes. Answer: (c)", "c"),
        ("**Answer:** B", "b"),
        ("The answer is (d).", "d"),
        ("(a) or (b)", None),
        ("A cup of tea", None),
    ],
)
def test_the_letter_is_the_conclusion(response, letter):
    assert answering.chosen_letter(response) == letter

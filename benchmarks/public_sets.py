"""The public data sets as portable sessions and questions. No session gives an answer away."""

import csv
import hashlib
import json
import lzma
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from agent_recall.kernel.transcripts import FORMAT


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    #: The native ids of the sessions that answer it, and the ids of the messages.
    sessions: frozenset[str]
    messages: frozenset[str] = frozenset()
    kind: str = ""
    asked_at: str | None = None
    answer: str = ""
    #: Of a multiple-choice question, whose answer is a letter.
    options: str = ""


@dataclass(frozen=True, slots=True)
class Haystack:
    """One project. Its questions are asked of it alone."""

    project: str
    sessions: list[dict[str, Any]] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def add(self, name: str, at: datetime, turns: list[tuple[str, str, str]]) -> None:
        stamp = at.isoformat()
        messages = [{"id": key, "role": role, "text": text, "at": stamp} for key, role, text in turns]
        facts = {"format": FORMAT, "source": "benchmark", "id": self.id_of(name), "project": self.project}
        self.sessions.append(facts | {"startedAt": stamp, "messages": messages})

    def id_of(self, name: str) -> str:
        return hashlib.sha256(f"{self.project} {name}".encode()).hexdigest()[:16]


def _load(folder: Path, name: str) -> Any:
    if (path := next(iter(sorted((folder / name).glob("*.json*"))), None)) is None:
        raise SystemExit(f"{folder / name} holds no JSON file.")
    return json.loads(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())


def _date(text: str, layout: str) -> datetime:
    return datetime.strptime(text, layout).replace(tzinfo=UTC)


def longmemeval(folder: Path) -> Iterator[Haystack]:
    layout = "%Y/%m/%d (%a) %H:%M"
    for number, entry in enumerate(_load(folder, "longmemeval")):
        if str(entry["question_id"]).endswith("_abs"):
            continue
        stack = Haystack(f"longmemeval-{number}")
        parts = (entry[f"haystack_{name}"] for name in ("session_ids", "dates", "sessions"))
        for name, (date, turns) in {name: rest for name, *rest in zip(*parts, strict=True)}.items():
            stack.add(
                name, _date(date, layout), [(f"m{n}", t["role"], t["content"]) for n, t in enumerate(turns)]
            )
        gold, asked = (
            frozenset(map(stack.id_of, entry["answer_session_ids"])),
            _date(entry["question_date"], layout),
        )
        stack.questions.append(
            Question(
                entry["question"],
                gold,
                kind=entry["question_type"],
                asked_at=asked.isoformat(),
                answer=str(entry["answer"]),
            )
        )
        yield stack


def locomo(folder: Path) -> Iterator[Haystack]:
    for number, entry in enumerate(_load(folder, "locomo")):
        stack, talk, homes = Haystack(f"locomo-{number}"), entry["conversation"], dict[str, str]()
        for name in (name for name in talk if re.fullmatch(r"session_\d+", name)):
            turns = [
                (
                    turn["dia_id"],
                    "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                    f"{turn['speaker']}: {turn['text']}"
                    + f" [image: {turn.get('blip_caption')}]" * ("blip_caption" in turn),
                )
                for turn in talk[name]
            ]
            stack.add(name, _date(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y"), turns)
            homes |= {key: stack.id_of(name) for key, _, _ in turns}
        for asked in (asked for asked in entry["qa"] if asked["category"] != 5):
            if evidence := frozenset(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))) & homes.keys():
                sessions = frozenset(homes[key] for key in evidence)
                stack.questions.append(
                    Question(asked["question"], sessions, frozenset(evidence), str(asked["category"]))
                )
        yield stack


def cmrc2018(folder: Path) -> Iterator[Haystack]:
    stack, found = Haystack("cmrc2018"), _load(folder, "cmrc2018")
    passages = (
        found if isinstance(found, list) else [p for article in found["data"] for p in article["paragraphs"]]
    )
    for number, passage in enumerate(passages):
        text, first = passage.get("context") or passage["context_text"], passage["qas"][0]
        stack.add(str(number), datetime(2026, 1, 1, tzinfo=UTC), [("m0", "user", text)])
        stack.questions.append(
            Question(first.get("question") or first["query_text"], frozenset([stack.id_of(str(number))]))
        )
    yield stack


def personamem(folder: Path, size: str = "32k") -> Iterator[Haystack]:
    """Questions that are asked at the same point of a conversation share a haystack, which ends there."""
    paths = [
        folder / "personamem" / name for name in (f"questions_{size}.csv", f"shared_contexts_{size}.jsonl")
    ]
    if missing := [path for path in paths if not path.is_file()]:
        raise SystemExit(f"{missing[0]} is missing.")
    with paths[1].open(encoding="utf-8-sig") as lines:
        talks = {key: turns for line in lines if line.strip() for key, turns in json.loads(line).items()}
    points = defaultdict[tuple[str, int], list[Question]](list)
    with paths[0].open(encoding="utf-8-sig", newline="") as lines:
        for row in csv.DictReader(lines):
            points[row["shared_context_id"], int(row["end_index_in_shared_context"])].append(
                Question(
                    row["user_question_or_message"],
                    frozenset(),
                    kind=row["question_type"],
                    answer=row["correct_answer"].strip("() ").lower(),
                    options=row["all_options"],
                )
            )
    for number, ((key, end), questions) in enumerate(points.items()):
        stack, sessions = (
            Haystack(f"personamem-{number}", questions=questions),
            list[list[tuple[str, str, str]]](),
        )
        for position, turn in enumerate(talks[key][:end]):
            # A system message opens each session, and says who the user is.
            if turn["role"] == "system" or not sessions:
                sessions.append([])
            role = "assistant" if turn["role"] == "assistant" else "user"
            sessions[-1].append((f"m{position}", role, turn["content"]))
        for day, turns in enumerate(sessions):  # The set has an order, and no dates.
            stack.add(str(day), datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day), turns)
        yield stack


SETS = {"longmemeval": longmemeval, "locomo": locomo, "cmrc2018": cmrc2018}

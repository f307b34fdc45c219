"""CodeBuddy, and WorkBuddy, which is built on it: a JSON Lines file for each session and each sub-agent."""

import re
from collections.abc import Iterable, Sequence

from agent_recall.device.sources.base import Place, Source, Transcript
from agent_recall.device.sources.foreign import objects, query_in, relabelled
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Parser, Record, UnknownRecord, number, readable, text_of
from agent_recall.kernel.speech import element

_SESSIONS = r"[^/]+/(?:[^/]+/subagents/)?[^/]+\.jsonl"
_BOOKKEEPING = (
    "reasoning",
    "session-meta",
    "file-history-snapshot",
    "model-usage",
    "turn-metrics",
    "summary",
)
_TITLES = {"topic": (1, "topic"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}
_NOT_SPEECH = ("<local-command-", "<bash-", "<task-notification>", "<teammate-message")
_SUMMARIES = ("<cb_summary", "<conversation_history_summary")
_TOKENS = ("input", "cacheRead", "cacheWrite", "output")


class CodeBuddyParser(Parser):
    def take(self, record: Record) -> None:
        kind, name, provider = record["type"], record.get("id"), record.get("providerData") or {}
        if record.get("cwd"):
            self.facts.setdefault("cwd", record["cwd"])
        if kind in _TITLES:
            rank, key = _TITLES[kind]
            if record[key] and rank >= self.memo.get("titleRank", 0):
                self.facts["title"], self.memo["titleRank"] = record[key], rank
            return
        self.when(record.get("timestamp"))
        if kind in ("message", "function_call", "function_call_result"):
            line = f"{kind} {name} {record.get('callId')}"
            if not (name and self.is_marked(line)):
                self._show(record, provider)
                self.mark(line)
            self._count(record, provider)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord(kind)
        if name:
            self.mark(str(name))

    def _show(self, record: Record, provider: Record) -> None:
        text = text_of(record.get("content"))
        if record["type"] == "function_call":
            self.call(record["name"], record.get("arguments"), record.get("callId"))
        elif record["type"] == "function_call_result":
            output, failed = record.get("output") or "", record.get("status", "completed") != "completed"
            self.result(text_of(output) or readable(output), record.get("callId"), isError=failed)
        elif provider.get("isCompactInternal") or provider.get("isMeta"):
            return
        elif text.lstrip().startswith(_SUMMARIES) or provider.get("isCompactSummary"):
            self.say("system", text, kind="summary")
        elif provider.get("agent") == "compact":
            self.say("system", text if record["role"] == "assistant" else "", kind="summary")
        elif record["role"] == "user":
            self._speech(record, provider, query_in(text))
        elif record["role"] == "assistant" and not provider.get("skipRun"):
            self.say("assistant", text)
        else:
            self.say("system", text, kind="notice")

    def _speech(self, record: Record, provider: Record, text: str) -> None:
        if provider.get("skipRun") or provider.get("teammateMessage") or text.startswith(_NOT_SPEECH):
            return
        if text == "code" and not record.get("parentId"):  # Its launcher's argument.
            return
        if record.get("parentId"):
            self.rewind(str(record["parentId"]))
        if text.startswith("<command-"):
            command, words = element(text, "command-name") or "", element(text, "command-args")
            text = f"/{command.lstrip('/')} {words}" if words else ""
        self.prompt(text)

    def _count(self, record: Record, provider: Record) -> None:
        """The text and each call of one reply can all carry its usage, so only the growth is counted."""
        usage, raw = provider.get("usage") or {}, provider.get("rawUsage") or {}
        if not (usage or raw) or record["type"] == "function_call_result":
            return
        read = sum(number(part.get("cached_tokens")) for part in objects(usage.get("inputTokensDetails")))
        read = read or number((raw.get("prompt_tokens_details") or {}).get("cached_tokens"))
        read = read or number(raw.get("prompt_cache_hit_tokens") or raw.get("cache_read_input_tokens"))
        written = number(raw.get("cache_creation_input_tokens"))
        whole = number(usage.get("inputTokens") or raw.get("prompt_tokens"))
        output = number(usage.get("outputTokens") or raw.get("completion_tokens"))
        reply, replies = provider.get("messageId") or record.get("id"), self.memo.setdefault("replies", {})
        counted = (reply and replies.get(str(reply))) or [0, 0, 0, 0]
        now = list(map(max, counted, (whole - read - written, read, written, output)))
        growth = {kind: new - old for kind, new, old in zip(_TOKENS, now, counted, strict=True)}
        self.spend(provider.get("model"), str(reply) if reply else None, repeats=any(counted), **growth)
        replies[str(reply)] = now
        if len(replies) > 200:
            del replies[next(iter(replies))]


def _recognises(_: str, records: Sequence[Record]) -> bool:
    return any(
        record.get("type") == "message" and {"role", "content", "sessionId"} <= record.keys()
        for record in objects(records)
    )


def _transcripts(_: Machine, file: File) -> Iterable[Transcript]:
    parent = re.search(r"([^/]+)/subagents/[^/]+$", file.path)
    return [Transcript(file, {"parentId": parent and parent[1]})]


SOURCE = Source(
    "codebuddy",
    "CodeBuddy",
    lambda machine: [Place(f"{machine.folder('CODEBUDDY_CONFIG_DIR', '.codebuddy')}/projects", _SESSIONS, 4)],
    CodeBuddyParser,
    _recognises,
    _transcripts,
    resume=("codebuddy", "--resume"),
)
WORKBUDDY = relabelled(
    SOURCE,
    "workbuddy",
    "WorkBuddy",
    places=lambda machine: [Place(f"{machine.home}/.workbuddy/projects", _SESSIONS, 4)],
    recognises=lambda path, records: "/.workbuddy/" in path and _recognises(path, records),
    resume=(),
)

"""From the server to our section of a MEMORY.md."""

from agent_recall.device.local_tools import compressing
from agent_recall.device.local_tools.caller import Caller, Memory
from agent_recall.device.local_tools.ledger import Ledger, fingerprint
from agent_recall.device.local_tools.markdown import one_line
from agent_recall.device.local_tools.notes import read_notes
from agent_recall.device.local_tools.section import Entry, MemoryFile, key_of, seal_of
from agent_recall.device.local_tools.tool import Reply

_MOST_MEMORIES, _LONGEST, _MOST_NAMED = 500, 2000, 20


def give(file: MemoryFile, ledger: Ledger, caller: Caller, *, dry_run: bool) -> Reply:
    """Bullets keep their places, and new ones follow them."""
    is_new = not file.text.strip()
    if is_new:  # Nothing was taken out of a file that starts afresh.
        ledger.seen.clear()
    listed = caller.memories(project=caller.place.project)
    deleted = (file.given - {entry.key for entry in file.entries}) & set(map(key_of, listed))
    missing = [memory for memory in _unsaid(listed, file, ledger) if key_of(memory) not in deleted]
    fitting = [memory for memory in missing if len(memory["content"]) <= _LONGEST][:_MOST_MEMORIES]
    wanted = {key_of(memory): memory for memory in reversed(fitting)}

    entries, kept, written, removed = [], [], 0, 0
    for entry in file.entries:
        memory = wanted.pop(entry.key or "", None)
        if entry.says_more:
            kept.append(one_line(entry.content)[:60])
        if entry.key is None or entry.says_more or (memory and entry.seal == seal_of(memory["content"])):
            entries.append(entry)
        elif memory:
            entries.append(Entry.of(memory))
            written += 1
        else:
            removed += 1
    file.entries = [*entries, *map(Entry.of, wanted.values())]
    file.given = deleted | {entry.key for entry in file.entries if entry.key}

    if dry_run:
        file.composed()  # It fails where writing would.
    elif file.has_section or file.entries:
        file.write()
        if is_new:
            ledger.save()
    return {
        "written": written + len(wanted),
        "removed": removed,
        "kept": kept[:_MOST_NAMED],
        "leftOut": len(missing) - len(fitting),
    }


def _unsaid(listed: list[Memory], file: MemoryFile, ledger: Ledger) -> list[Memory]:
    """Without summaries, and without what the user's own notes say, or said until the user took them out."""
    notes, _ = read_notes(file.own_text())
    said = {*notes, *(fingerprint(note.content) for note in notes.values())}
    by_chain = {memory["chainId"]: memory for memory in listed}
    taken = {
        memory["chainId"]
        for name in ledger.seen
        if (memory := by_chain.get(ledger.chain(name))) and ledger.gave(name, memory)
    }
    return [
        memory
        for memory in listed
        if memory["origin"] != "summary"
        and compressing.TAG not in memory["tags"]
        and memory["chainId"] not in taken
        and fingerprint(memory["content"]) not in said
    ]

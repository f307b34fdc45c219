"""With no model: what was said outright, in English or Chinese, in the words in which it was said."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from agent_recall.features.distill.atoms import Atom
from agent_recall.features.distill.conversation import Turn
from agent_recall.features.distill.stances import stance_of
from agent_recall.features.layers.topics import FIXES
from agent_recall.features.memories.fields import Type
from agent_recall.features.memories.trust import Hearsay
from agent_recall.kernel.sentences import is_question, sentences, significant
from agent_recall.kernel.terms import is_small_talk, query_terms

_LONGEST = 400
_FILLER = (
    r"(?i)^(?:(?:ok(?:ay)?|so|also|and|but|btw|by the way|fyi|heads[ -]up|update|oh|well|right|yes"
    r"|great|thanks"
    r"|just so you know|for the record|note|one more thing|hi|hey|hello)\b[\s,:;—–-]+|(?:好的?|另外"
    r"|对了|顺便说一下|注意)[，,：:\s]+)+"
)
_REMEMBER = (
    r"(?i)^(?:(?:please|can you|could you|i want you to)\s+)*(?:remember|keep in mind|don'?t forget"
    r"|make a note|note that)"
    r"(?: (?:this|that|it))?(?: (?:for (?:later|next time|the future)|going forward))?\b[\s,:：—-]*"
    r"|^(?:请|帮我|你要|麻烦)*(?:记住|记下|记一下|别忘了)(?:这[个点条]|这一点)?[，,：:\s]*"
)
_REMEMBER_AFTER = (
    r"(?i)[\s,;，—-]+(?:so |please )*remember (?:this|that|it)[.!]?$|[，,]\s*请?记住(?:这[个点])?了?[。！]?$"
)
#: Thinking aloud, reported speech, and what holds for one task.
_NOT_LASTING = (
    r"(?i)^(?:if|suppose|imagine|say|what|why|how|when|where|which|who|should|shall|can|could|would"
    r"|do (?:we|you|i)|does"
    r"|is|are)\b|\b(?:maybe|perhaps|might|probably|what if|whether|not sure|wonder\w*"
    r"|thinking (?:of|about)|consider\w*"
    r"|if we|for now|this time|for this (?:task|one|pr|change|session)|just (?:today|once)|temporar\w+"
    r"|never ?mind"
    r"|haven't decided|used to)\b|\bbut\b.{0,80}\b(?:reverted|rolled (?:it |that )?back|undid)\b(?! to)"
    r"|如果|假如|也许|可能|要不要|是否|是不是|能不能|考虑|暂时|这次|临时|[吗呢][。！]?$"
)
#: A request that follows a statement in the same sentence.
_THEN_ASKS = (
    r"(?i)\s*[,;—–]\s*(?:(?:so|and|please)\s+)*(?:(?:can|could|would|will) you|any chance|mind \w+ing"
    r"|(?:what|how|where|which) (?:do|should|is|are|needs))\b.*\?$"
    r"|[，,；]\s*(?:请|帮我|你?能|你?可以|麻烦).*[？?吗]$"
)
_WE = (
    r"(?:we|i|the team|this (?:project|repo\w*|codebase|service|app|team))(?:'ve|'re|'ll| have| has| are"
    r"| will)?"
)
_ADVERBS = r"(?: (?:now|all|also|just|only|finally|already|recently|still|officially|currently|actually))*"
_KINDS: dict[Type, str] = {
    "constraint": r"(?i)^(?:please |from now on,? |going forward,? )?(?:always|never)\b"
    rf"|\b{_WE} (?:always|never|must|mustn't|do not allow|don't allow)\b|\b(?:must|should) (?:always|never)\b"
    r"|^(?:all|every|no) [^,]{1,60} must\b|\b(?:don't|do not)\b.{1,80}\b(?:ever|again|anymore|under any)\b"
    r"|\b(?:don't|do not) ever\b|\bis (?:forbidden|not allowed|banned)\b|\bi want you to (?:always|never)\b"
    r"|永远不要|千万[不别]|绝对?不[要能]|禁止|严禁|一律|始终|每次都要|以后都?(?:不要|别)|不要再|(?:我们|所有.{1,12})都?必须",
    "preference": r"(?i)\bi (?:really |generally |usually |much |strongly )?(?:prefer|dislike|hate)\b"
    r"|\bi'd rather\b"
    r"|\b(?:i|we) (?:don't )?like (?:to|my|our|using|short|small)\b|\bwe prefer\b|\bmy preference\b|^prefer\b"
    r"|\bcall me \w|\bmy name is\b|我们?(?:更|比较|不)?(?:喜欢|偏好|习惯|倾向|讨厌)|叫我",
    "decision": rf"(?i)\b{_WE}{_ADVERBS} (?:decided|agreed|chose|chosen|settled on|standardi[sz]ed|adopted"
    r"|picked"
    r"|switch(?:ed|ing)|migrat(?:ed|ing)|go(?:ing)? with|went with|stick(?:ing)? with|no longer"
    r"|stopped using)\b"
    rf"|\b(?:we|the team|this \w+)(?:'ve|'re|'ll| have| has| are| will)?{_ADVERBS} "
    r"(?:uses?|using|mov(?:ed|ing)|replaced|dropped|upgraded|don't use|do not use|deploy|release|host)\b"
    r"|^(?:just |finally )?(?:switched|migrated|moved) (?:over |back )?(?:from \S+ )?to \w"
    r"|\bwe(?:'re| are) (?:now on|on [\w.-]+(?: [\d.]+)? now)\b|不再?用.{1,30}了[，,]\s*(?:改用|换成|改成)"
    r"|\bwe now \w|\blet'?s (?:use|go with|stick with|switch to|move to|standardi[sz]e)\b"
    r"|^decision\s*:|\bthe decision is\b"
    r"|\b(?:from now on|going forward)\b|^our [\w -]{2,40} (?:is|are) (?:now )?"
    r"(?:(?-i:[A-Z`\d])\S*(?: \S+)?|npm|pnpm|yarn|bun|uv|pip|poetry|pytest|ruff|main)[.!]?$"
    r"|^the [\w -]{2,40} (?:is now (?!\w+ing\b|broken|down|fixed|green|red)|(?:has )?moved to"
    r"|now (?:use|listen|live|point|default|require|expire|run(?=s? (?:on|at|in|every)\b))s?\b)"
    r"|(?:我们|团队|项目)(?:现在|已经|都|统一|一直|不再|也)*(?:决定|选择|选用|采用|使用|用|改用|换成|改成|迁移|切换|从.{1,30}(?:迁移|切换|换|改))"
    r"|^决定|已经?(?:改用|换成|迁移到|切换到)|从现在(?:开始|起)|从今以后|以后[都请]|统一使?用",
}
_CORRECTS = (
    r"(?i)^(?:no|nope|actually|wrong|correction|that'?s (?:wrong|not right|incorrect))[\s,.:;!—-]+"
    r"|^(?:不对|不是|错了|更正|纠正一下|其实)[，,：:。！\s]*"
)
_CONTRASTS = (
    r"(?i)\b(?:instead|rather than|not|never|use|uses|should be|is called|lives in)\b|而不是|不是|不要"
    r"|应该|要用|改用"
)
#: What is about the user, or is said to hold everywhere.
_PERSONAL = (
    r"(?i)\b(?:(?:in|for|across) (?:all|every|any)(?: of)?(?: my| our)? (?:projects?|repos?|repositories)"
    r"|call me|my name is)\b|\b(?:i|always|never)\b.{0,40}\b(?:answers|replies|explanations"
    r"|(?:answer|reply|respond)"
    r"(?: to)?(?: me)? in (?-i:[A-Z][a-z]+(?:ish|ese|an|ch))\b)|所有项目|任何项目|叫我"
    r"|用[中英]文回[答复]|回[答复].{0,6}简[洁短]"
)
#: So vague that it means nothing outside its conversation.
_POINTS_BACK = r"(?i)\b(?:that|this|the other|the first|the second|the last) (?:one|way|approach|option)\b"

_FAILURE = (
    r"\b(?:[A-Z][A-Za-z]{1,30}(?:Error|Exception)|E[A-Z]{4,14}(?<!ERROR)|ERR_[A-Z_]{3,30}|TS\d{4,5}|E\d{4})\b(?=[:\s\]])"
    r"|(?i:permission denied|command not found|connection refused|no such file or directory|out of memory"
    r"|segmentation fault|address already in use|timed out)"
)
_FAILED = r"(?im)^.{0,60}\b(?:error|failed|fatal|panic|traceback)\b"
_FIXES = (
    r"(?i)\b(?:(?:fixed|resolved|solved)\b.{0,80}\b(?:by|with)|the (?:fix|solution|workaround) (?:is"
    r"|was))\b|^fix:"
    r"|解决(?:方法|办法|方案)|修复(?:方法|方式)|通过.{1,60}(?:修复|解决)|(?:后|就|即可)(?:修复|解决)"
)
_EXPLAINS = (
    r"(?i)\b(?:caused by|root cause|the (?:cause|problem|issue) (?:is|was)|(?:failed|happened"
    r"|broke) because)\b|原因是|根因|是因为|导致"
)


def extract(turns: Sequence[Turn], hearsay: Hearsay) -> list[Atom]:
    atoms: list[Atom] = []
    failure: tuple[Turn, str, str] | None = None
    for number, turn in enumerate(turns):
        if turn.is_background:
            continue
        if turn.said_by == "user":
            atoms += _stated(turn, turns[:number], hearsay)
        elif fix := turn.said_by == "agent" and _fix(turn, failure, hearsay):
            atoms.append(fix)
            failure = None
        if turn.said_by != "agent":
            failure = _failure(turn) or failure
    return atoms


def _own_sentences(text: str) -> list[str]:
    """A quoted line is someone else's."""
    return list(sentences(re.sub(r"(?m)^[ \t]*>.*", "", text)))


def _stated(turn: Turn, before: Sequence[Turn], hearsay: Hearsay) -> Iterator[Atom]:
    said, is_wanted = _own_sentences(turn.text), False
    for number, quote in enumerate(said):
        if len(quote) > 3 * _LONGEST:
            continue
        text = re.sub(_THEN_ASKS, "", re.sub(_FILLER, "", quote.replace("’", "'")))
        bare = re.sub(_REMEMBER_AFTER, "", re.sub(_REMEMBER, "", text, count=1))
        is_asked = bare != text and not (
            is_question(text) and not re.match(r"(?i)c(?:an|ould) you remember that", text)
        )
        # "Remember this" points forwards after a colon, and else back.
        if is_asked and not query_terms(bare):
            is_wanted = quote.endswith((":", "："))
            yield from () if is_wanted else _pointed_at(turn, said[:number], before, hearsay)
        elif is_asked or is_wanted:
            yield _atom(bare.rstrip("?"), _kind(bare) or "fact", turn, quote)
        elif len(quote) <= _LONGEST and not is_question(text) and not re.search(_NOT_LASTING, text):
            corrects = re.match(_CORRECTS, text) or (
                number and re.fullmatch(_CORRECTS, f"{said[number - 1]} ")
            )
            bare = re.sub(_CORRECTS, "", text)
            kind = _kind(bare) or _correction(bare, corrects=bool(corrects))
            if kind and significant(bare) and not re.search(_POINTS_BACK, bare):
                yield _atom(bare, kind, turn, quote)


def _kind(text: str) -> Type | None:
    if re.search(_FIXES, text):
        return "event"
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, text)), None)


def _correction(text: str, *, corrects: bool) -> Type | None:
    """Unannounced, "use this and not that" counts only for tools that are known to be alternatives."""
    stance = stance_of(text)
    if corrects and re.search(_CONTRASTS, text):
        return "decision" if stance.chosen or stance.rejected else "fact"
    return (
        "decision"
        if stance.rejects_a_known_tool
        and re.match(r"(?i)(?:please )?(?:use|don't|do not|stop)|请?(?:不要|别|用|使用)", text)
        else None
    )


def _atom(text: str, kind: Type, turn: Turn, quote: str) -> Atom:
    content = re.sub(r"^(?:to (?=\w))", "", text.strip())
    if re.match(r"(?:we|i|the|our|my|this|always|never|use|all|every|let's|don't|do|from)\b", content):
        content = content[0].upper() + content[1:]  # Any other word may be a name in code.
    topic = FIXES if kind == "event" else None
    return Atom(
        content, kind, turn, quote, "rules", is_personal=bool(re.search(_PERSONAL, text)), topic=topic
    )


def _pointed_at(
    turn: Turn, earlier: Sequence[str], before: Sequence[Turn], hearsay: Hearsay
) -> Iterator[Atom]:
    """The sentence before it, or else how the last turn began."""
    if telling := [sentence for sentence in earlier if significant(sentence) and not is_question(sentence)]:
        yield _atom(telling[-1][: 3 * _LONGEST], _kind(telling[-1]) or "fact", turn, telling[-1])
    elif last := next((other for other in reversed(before) if other.said_by != "tool"), None):
        opening = (
            sentence for sentence in _own_sentences(last.text) if not is_small_talk(query_terms(sentence))
        )
        if text := " ".join(islice(opening, 2))[: 3 * _LONGEST]:
            atom = _atom(text, _kind(text) or "fact", last, text)
            atom.said_by = "tool" if last.said_by == "agent" and hearsay.is_echoed_in(text) else None
            yield atom


def _failure(turn: Turn) -> tuple[Turn, str, str] | None:
    """The turn, the error's name, and the line that shows it."""
    found = re.search(_FAILURE, turn.text) or (turn.said_by == "tool" and re.search(_FAILED, turn.text))
    if not found:
        return (turn, "", turn.text[:200]) if turn.is_error else None
    line = turn.text[turn.text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    return turn, found[0] if found.re.pattern == _FAILURE else "", line.strip()[:300]


def _fix(turn: Turn, failure: tuple[Turn, str, str] | None, hearsay: Hearsay) -> Atom | None:
    """Of a tool's output only the error's name gets in, which cannot be an instruction."""
    said = [text for text in _own_sentences(turn.text) if len(text) <= _LONGEST and not is_question(text)]
    fix, cause = (next((text for text in said if re.search(cue, text)), None) for cue in (_FIXES, _EXPLAINS))
    if not fix or not (failure or cause):
        return None
    told = " ".join(dict.fromkeys(filter(None, [cause, fix])))
    name = failure[1] if failure and failure[1].casefold() not in told.casefold() else ""
    atom = Atom(f"{name}: {told}" if name else told, "event", turn, fix, "rules", topic=FIXES)
    atom.said_by = "tool" if hearsay.is_echoed_in(told) else None
    atom.more_sources = [failure[0].source(failure[2])] if failure and failure[2].strip() else []
    return atom

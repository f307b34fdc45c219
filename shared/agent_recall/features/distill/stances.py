"""What a statement chooses and rejects, and how it stands to another. Wording alone decides."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import takewhile
from typing import Literal

from agent_recall.features.distill.alternatives import FAMILIES, SPELLINGS, Family, families_of
from agent_recall.kernel.sentences import significant
from agent_recall.kernel.terms import index_terms, query_terms

Relation = Literal["replaces", "contradicts"]

#: A longer text says several things, of which another statement can undo only one.
_ONE_STATEMENT = 300
_NAME = r"\s*(?:(?:the|only|just|using|plain|now)\s+)*([a-z][a-z0-9_+#@/-]*(?:\.[a-z0-9]+)*)"
_MOVES = r"\b(?:mov|switch|migrat|chang|upgrad|transition|went|gone)\w*\b[^,;]{0,60}?"
#: "Not Postgres enums" rejects enums, and not Postgres.
_STANDS_ALONE = (
    r"(?=$|[^\w\s-]|\s*[^\x00-\x7f]|\s+(?:\W|$|v?\d|(?:for|in|on|to|with|by|and|or|nor|as|at|from|instead|now"
    r"|any\w*|here|every\w*|last|this|yesterday|today|over|so|but|when|please|again|going|install\w*)\b))"
)
_REJECTS = (
    rf"(?:{_MOVES}\b(?:from|off(?: of)?)|\b(?:instead of|rather than|not|dropped|ditched|abandoned"
    r"|avoid|no more"
    r"|replac(?:e|ed|ing)(?! by| with)|(?:prefer|chose|pick)\w*\b[^,;]{0,40}? over|used to use"
    r"|(?:no longer|never|don't|do not|not|stop|stopped|shouldn't|won't) (?:ever )?(?:use|using|run))\b"
    rf"|从|把|不再使?用|不要再?使?用|别再?用|不使?用|而?不是|弃用|代替|替代|禁止使?用){_NAME}{_STANDS_ALONE}"
    r"(?:\s*(?:or|nor|或)\s*([a-z][\w-]*))?"
)
_IS_OUT = r"\b([a-z][\w-]*) (?:is|was|has been) (?:no longer|replaced|deprecated|dropped|banned|forbidden)"
_CHOOSES = (
    rf"(?:{_MOVES}\bto|\b(?:uses?|using|prefers?|chose|chosen|adopted|picked|(?:go|going|went|stick\w*) with"
    r"|(?:decided|settled|agreed|standardi[sz]ed) on|replac\w+\b[^,;]{0,40}? (?:with|by))\b"
    rf"|用|换成了?|改成了?|[移换]到了?|选择了?|喜欢){_NAME}"
)
#: These count only before a tool that is known.
_LEANS = (
    r"(?:\b(?:(?:install|build|built|test|manag|format|lint|deploy|indent|bundl|run|host|stor)\w*\b[^,;]{0,30}?"
    rf" (?:with|on|in|via)|run|is|are|it's|and|back to|(?:'re|are|now) on)\b|是|和|:){_NAME}"
)
_IS_OURS = r"\b([a-z][\w-]*) is (?:now )?(?:our|the)\b"
_CHANGE = (
    r"\b(?:moved|moving|switch\w*|migrat(?:ed|ing)|changed|replac\w+|upgraded|renamed|dropped|stopped"
    r"|now|no longer"
    r"|anymore|instead|going forward|actually|correction|back to|as of|move to)\b|^(?:no|nope|wrong)[,.]"
    r"|改用|改成|改为|改到|换成|换到|迁移|切换|不再|现在|以后|不对|更正|其实"
)
_ADDITION = r"\b(?:also|as well|too|alongside|in addition)\b|也用|还用|同时"
_REASON = r"(?:\b(?:because|since|so that|as it|which)\b|[,;—] (?:it|they|so)\b|因为|由于|，因|，它).*"
_NEGATION = r"\b(?:not|never|no longer|avoid|cannot|stopped)\b|n't\b|不(?!对)|别|禁止"
_VALUE = (
    r"\b(?:v?\d[\w.:]*\w|\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day|two|three|four|five|six|seven|eight|nine|ten)"
    r"|(?<=[^\x00-\x7f])\d+|周[一二三四五六日]"
)
_PHRASE = (
    r"((?:(?!(?:to|from|with|is|are|was|uses?|and|or|for|in|on|now|has|have|moved"
    r"|instead)\b)[\w./-]+ ?){1,4})"
)
#: Words that frame a statement, and words that name no part of a project.
_FRAMING = (
    "use decided decision agreed chose choose adopted picked settled go going stick prefer remember "
    "always never "
    "move switch migrate change replace upgrade longer anymore instead forward actually correction back stop "
    "project repo repository codebase monorepo team everywhere everything"
)
_VAGUE = (
    "package manager management dependency install installation script tool tooling runner framework "
    "library speed "
    "performance faster simplicity reason consistency default standard yesterday today week month "
    "monday tuesday "
    "wednesday thursday friday future indentation database"
)
_CHINESE_FRAMING = (
    "我们|团队|这个|项目|现在|已经|以后|决定|统一|一直|不再|不要|而不是|改用|换成|改成|改为|迁移到?|切换到?|使用|采用|选择"
    "|作为|包管理(?:工具|器)?|管理|安装|依赖|记住|不对|其实|[我用从把了来都的是请]"
)


@cache
def _terms_of(words: str) -> frozenset[str]:
    return frozenset(index_terms(words))


@dataclass(frozen=True, slots=True)
class Stance:
    chosen: frozenset[str]
    rejected: frozenset[str]
    #: The part of the project that it is about, and of that what stands as its subject or object.
    scope: frozenset[str]
    subject: frozenset[str]
    #: In order, without those that only frame it.
    terms: tuple[str, ...]
    values: frozenset[str]
    #: What terms do not show: whether it denies, and whether it says "before" or "after".
    sense: tuple[bool, ...]
    is_change: bool
    is_addition: bool
    is_setting: bool
    is_long: bool

    @property
    def rejects_a_known_tool(self) -> bool:
        return any(map(families_of, self.rejected))

    @property
    def families(self) -> list[Family]:
        return [
            family for name in sorted(self.chosen) or sorted(self.rejected) for family in families_of(name)
        ]

    def with_quotes(self, quotes: Iterable["Stance"]) -> "Stance":
        """A model's wording may leave out that something was a change, and from what."""
        heard = list(quotes)
        rejected = self.rejected.union(*(quote.rejected for quote in heard)) - self.chosen
        return replace(self, rejected=rejected, is_change=any(s.is_change for s in (self, *heard)))


def _names(pattern: str, text: str) -> set[str]:
    found = (name for match in re.finditer(pattern, text) for name in match.groups() if name)
    return {name for name in found if families_of(name) or (significant(name) - _terms_of(_FRAMING))}


@lru_cache(maxsize=2000)
def stance_of(statement: str) -> Stance:
    whole = re.sub(r"[`*\"“”]", "", statement[:2000].casefold().replace("’", "'"))
    text = re.sub(_REASON, "", whole, flags=re.DOTALL) or whole
    for name, spelling in SPELLINGS.items():
        text = re.sub(spelling, f" {name} " if not spelling.isascii() else name, text)
    rejected = _names(_REJECTS, text) | _names(_IS_OUT, text)
    leaning = {name for name in _names(_LEANS, text) | _names(_IS_OURS, text) if families_of(name)}
    chosen = (_names(_CHOOSES, text) | leaning) - rejected
    idle = _terms_of(_FRAMING) | _terms_of(_VAGUE) | set(index_terms(" ".join(chosen | rejected)))

    def about(phrases: Iterable[str]) -> frozenset[str]:
        return frozenset(term for phrase in phrases for term in significant(phrase)) - idle

    chinese = re.findall(r"[^\x00-\x7f]{2,}", re.sub(_CHINESE_FRAMING, " ", text))
    subject = about([*re.findall(rf"(?<!for )(?<!in )\b(?:the|our) {_PHRASE}", text), *chinese])
    terms = query_terms(re.sub(_CHINESE_FRAMING, " ", whole))
    return Stance(
        chosen=frozenset(chosen),
        rejected=frozenset(rejected),
        scope=subject | about(re.findall(rf"\b(?:for|in) {_PHRASE}", text)),
        subject=subject,
        terms=tuple(term for term in terms if term not in _terms_of(_FRAMING)),
        values=frozenset(re.findall(_VALUE, text)),
        sense=tuple(bool(re.search(cue, text)) for cue in (_NEGATION, r"\bbefore\b", r"\bafter\b")),
        is_change=bool(re.search(_CHANGE, whole)),
        is_addition=bool(re.search(_ADDITION, text)),
        is_setting=bool(re.search(rf"(?:\b(?:is|are|to|at|on|port)|[=是为]) ?(?:now )?(?:{_VALUE})", text)),
        is_long=len(statement) > _ONE_STATEMENT,
    )


def _agree(first: Stance, second: Stance) -> bool:
    if first.chosen & second.rejected or second.chosen & first.rejected:
        return False
    return first.sense == second.sense or (bool(first.chosen) and first.chosen == second.chosen)


def repeats(new: Stance, old: Stance) -> bool:
    """Whether `new` says nothing that `old` does not."""
    if not new.terms or not set(new.terms) <= set(old.terms) or not _agree(new, old):
        return False
    if new.chosen and new.chosen == old.chosen:
        return new.scope == old.scope
    return 2 * len(new.terms) >= len(old.terms)


def relation(old: Stance, new: Stance) -> Relation | None:
    """How the later statement stands to the earlier. Where the words leave doubt, a person is asked."""
    if new.is_addition:
        return None
    undone = (old.chosen & new.rejected) | {
        name
        for name in old.chosen - new.chosen
        if any(family.names & (new.chosen - old.chosen) for family in families_of(name))
    }
    is_same_job = new.is_change and old.scope and old.scope == new.scope and new.chosen
    if is_same_job and not old.chosen & new.chosen:
        undone = undone or old.chosen
    if undone or old.rejected & new.chosen:
        return _between_choices(old, new, undone)
    if not _differ_in_one_point(old, new):
        return None
    return "replaces" if new.is_change and not old.is_long else "contradicts"


def _between_choices(old: Stance, new: Stance, undone: frozenset[str]) -> Relation | None:
    if old.scope and new.scope and not old.scope & new.scope:
        return None
    is_firm = new.is_change or bool(old.chosen & new.rejected)
    is_exclusive = any(family.is_exclusive for family in FAMILIES if family.names & undone)
    if not is_firm:
        return "contradicts" if is_exclusive or bool(old.scope) == bool(new.scope) else None
    is_narrower = not old.scope and (new.subject if is_exclusive else new.scope)
    says_more = old.is_long or any(map(families_of, old.chosen - undone - new.chosen))
    return "contradicts" if is_narrower or says_more else "replaces"


def _alike(first: Iterable[str], second: Iterable[str]) -> int:
    """For how many terms the two run alike."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def _differ_in_one_point(old: Stance, new: Stance) -> bool:
    if set(old.terms) == set(new.terms):
        return bool(old.terms) and old.sense != new.sense and not (old.chosen and old.chosen == new.chosen)
    if old.values and new.values and old.values != new.values:
        first, second = (set(s.terms) - set(index_terms(" ".join(s.values))) for s in (old, new))
        if first and first == second:
            return new.is_change or (old.is_setting and new.is_setting)
    head = _alike(old.terms, new.terms)
    tail = _alike(old.terms[head:][::-1], new.terms[head:][::-1])
    middles = [len(stance.terms) - head - tail for stance in (old, new)]
    return new.is_change and head > 0 and min(middles) > 0 and head + tail >= max(2, *middles)

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from agent_recall.features.access.models import Author
from agent_recall.features.memories.models import Source
from agent_recall.features.memories.withheld import Withheld
from agent_recall.features.skills.models import Skill
from agent_recall.kernel.schema import Id, Name, Schema, Stamp
from agent_recall.kernel.secret_lines import without_secrets
from agent_recall.kernel.sentences import sentences
from agent_recall.kernel.skill_folder import LONGEST_DESCRIPTION, LONGEST_MAIN

_WithoutSecrets = AfterValidator(without_secrets)


class Draft(Schema):
    id: Id
    name: Name
    description: Annotated[str, StringConstraints(max_length=LONGEST_DESCRIPTION), _WithoutSecrets]
    markdown: Annotated[str, StringConstraints(max_length=LONGEST_MAIN), _WithoutSecrets]
    #: The session's own words that bear it out.
    evidence: Annotated[list[Source], Field(max_length=20)]
    session_id: Name
    client: Name | None
    #: If the session was read from imported history.
    transcript: Id | None
    project_id: Id | None
    #: The version of the skill with this name that it follows, or 0.
    base: int
    created_at: Stamp

    def texts(self) -> list[str]:
        return [self.name, self.markdown, *(source.quote for source in self.evidence)]

    def retells(self, forgotten: Withheld) -> bool:
        parts = (part for text in self.texts() for part in (*sentences(text), *text.splitlines()))
        return any(forgotten.covers(part, self.created_at, self.session_id) for part in parts)


class ShownDraft(Draft):
    #: The caller's agent whose session it was.
    agent: Author | None = None


class DraftList(Schema):
    drafts: list[ShownDraft]


class OneDraft(Schema):
    draft: ShownDraft
    #: The caller's skill with this name as it is now, and how the draft differs from that.
    replaces: Skill | None
    diff: str | None


class Approval(Schema):
    #: In place of the draft's SKILL.md.
    markdown: Annotated[str, StringConstraints(max_length=LONGEST_MAIN)] | None = None
    #: The version of `replaces` that was reviewed, or 0. By default, the one that the model saw.
    base: Annotated[int, Field(ge=0)] | None = None


class WhichSession(Schema):
    #: An imported session's id, or the client's own id of any.
    session: Name


class Extraction(Schema):
    session: str
    status: Literal["waiting", "done", "failed", "none"]
    #: Why it waits, or failed.
    problem: str | None = None
    #: This session's, as far as they await review.
    drafts: list[ShownDraft]

from typing import Annotated

from pydantic import Field, RootModel

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.skills.models import Skill, SkillQuery, Words
from agent_recall.features.skills.service import SkillService, readable
from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Id, Schema

tools = ToolSet()
_ALL, _BEST = 1000, 10


class Wanted(Schema):
    query: Words = ""


class SkillLead(Schema):
    managed_id: str
    name: str
    description: str
    #: Of another's.
    author: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None


class SkillLeads(RootModel[list[SkillLead]], defer_build=True):
    """A bare array."""


class WhichSkill(Schema):
    managed_id: Id
    path: Words = ""


class SkillText(SkillLead):
    markdown: str
    files: Annotated[list[str], Field(exclude_if=lambda paths: not paths)]


def _lead(skill: Skill) -> SkillLead:
    author = skill.author.name if skill.author else None
    return SkillLead(managed_id=skill.id, name=skill.name, description=skill.description, author=author)


@tools.add("agent", "reads")
def list_skills(wanted: Wanted, call: ToolCall) -> SkillLeads:
    """List skills: written procedures. Look here before a task that may have one. A query narrows it."""
    query = SkillQuery(q=wanted.query, limit=_BEST if wanted.query else _ALL)
    return SkillLeads(
        list(map(_lead, call.services[SkillService].page(call.scope, query, with_archived=False).skills))
    )


@tools.add("agent", "reads")
def get_skill(asked: WhichSkill, call: ToolCall) -> SkillText | str:
    """Read a skill's instructions, by its managedId or name. With a path, read one of its files."""
    skills = call.services[SkillService]
    if asked.path:
        if (text := readable(skills.file(call.scope, asked.managed_id, asked.path))) is None:
            raise Invalid("This file is too long, or is not text. The user can install the skill to get it.")
        return text
    found = skills.use(call.scope, asked.managed_id)
    files = [entry.path for entry in found.shown.files if entry.path != skill_folder.MAIN]
    return SkillText(**dict(_lead(found.skill)), markdown=found.markdown, files=files)

from typing import Annotated

from fastapi import APIRouter, Response

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.skills.models import AddedSkill, Folder, OneSkill, SkillList, VersionList
from agent_recall.features.skills.service import SkillService

router = APIRouter(tags=["skills"])
Skills = Annotated[SkillService, provide(SkillService)]


@router.post("/api/skills", status_code=201)
def add_skill(folder: Folder, scope: CallerScope, skills: Skills, response: Response) -> AddedSkill:
    """Add a skill, or a version of the one with its name. The same files again answer 200."""
    added = skills.add(scope, folder)
    if added.unchanged:
        response.status_code = 200
    return added


@router.get("/api/skills")
def list_skills(scope: CallerScope, skills: Skills) -> SkillList:
    return SkillList(skills=skills.all(scope))


@router.get("/api/skills/{skill}")
def get_skill(skill: str, scope: CallerScope, skills: Skills) -> OneSkill:
    """By its id or its name."""
    return skills.read(scope, skill)


@router.delete("/api/skills/{skill}", status_code=204)
def remove_skill(skill: str, scope: CallerScope, skills: Skills) -> None:
    """With every version."""
    skills.remove(scope, skill)


@router.get("/api/skills/{skill}/versions")
def list_skill_versions(skill: str, scope: CallerScope, skills: Skills) -> VersionList:
    return VersionList(versions=skills.versions(scope, skill))


@router.get("/api/skills/{skill}/versions/{version}")
def get_skill_files(skill: str, version: int, scope: CallerScope, skills: Skills) -> Folder:
    """Every file of a version."""
    return skills.folder(scope, skill, version)

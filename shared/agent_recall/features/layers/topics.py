"""The page on which a memory stands, where no model has said."""

from functools import cache

from agent_recall.features.memories.models import Memory
from agent_recall.kernel.terms import index_terms

GENERAL, FIXES = "General", "Errors and fixes"
_SIGNS = {
    "Tooling": "npm pnpm yarn bun pip uv poetry conda cargo gradle maven webpack vite dependency lockfile "
    "install package build compiler 依赖 安装 构建 打包",
    "Testing": "test pytest jest vitest mocha playwright cypress fixture mock coverage flaky e2e 测试",
    "Deployment": "deploy deployment release staging production docker kubernetes terraform aws ci pipeline "
    "rollback helm 部署 发布 上线 生产",
    "Data": "database postgres postgresql mysql sqlite mongodb redis migration schema sql table cache queue "
    "数据 缓存 队列",
    "Code style": "style lint linter format formatter naming indent indentation tabs spaces comment "
    "docstring quotes eslint prettier ruff semicolon 风格 命名 注释 缩进",
    "Git": "git commit branch merge rebase push pr squash 提交 分支 合并",
    "Security": "auth authentication secret credential permission encrypt oauth vpn 安全 权限 密钥",
    "API": "api endpoint route rest graphql grpc http webhook 接口",
}
BUILT_IN = (GENERAL, FIXES, *_SIGNS)


@cache
def _signs() -> dict[str, set[str]]:
    return {topic: {term for term in index_terms(words) if len(term) > 1} for topic, words in _SIGNS.items()}


def guessed(text: str) -> str | None:
    terms = set(index_terms(text[:2000]))
    topic, signs = max(_signs().items(), key=lambda entry: len(entry[1] & terms))
    return topic if signs & terms else None


def topic_of(memory: Memory) -> str:
    return (
        memory.topic
        or guessed(" ".join([*memory.tags, memory.content]))
        or (FIXES if memory.type == "bug" else GENERAL)
    )

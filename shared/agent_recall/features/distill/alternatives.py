"""Tools that do the same job, so that choosing one says something of the others."""

from typing import NamedTuple


class Family(NamedTuple):
    #: What the job is called. A memory that chooses one of the tools is found by these words.
    topic: str
    names: frozenset[str]
    #: A project has one of these at a time. It may well have two databases.
    is_exclusive: bool


def _family(topic: str, names: str, *, is_exclusive: bool = False) -> Family:
    return Family(topic, frozenset(names.split()), is_exclusive)


FAMILIES = (
    _family("Package manager", "npm pnpm yarn bun", is_exclusive=True),
    _family("Package manager", "pip uv poetry pipenv pdm conda hatch", is_exclusive=True),
    _family("Build tool", "maven gradle sbt bazel", is_exclusive=True),
    _family("Bundler", "webpack vite rollup esbuild parcel rspack turbopack"),
    _family("Test runner", "jest vitest mocha jasmine ava karma"),
    _family("Test runner", "pytest unittest nose", is_exclusive=True),
    _family("Browser tests", "playwright cypress selenium puppeteer", is_exclusive=True),
    _family("Linter", "eslint biome oxlint tslint"),
    _family("Linter", "ruff flake8 pylint"),
    _family("Formatter", "black ruff yapf autopep8"),
    _family("Formatter", "prettier biome dprint"),
    _family("Type checker", "mypy pyright pyre", is_exclusive=True),
    _family("Indentation", "tabs spaces"),
    _family("Quotes", "single-quotes double-quotes"),
    _family("Naming", "camelcase snake_case kebab-case pascalcase"),
    _family("Database", "postgres mysql mariadb sqlite mongodb dynamodb oracle cockroachdb cassandra"),
    _family("Cache", "redis memcached valkey"),
    _family("Message queue", "rabbitmq kafka sqs nats pulsar activemq"),
    _family("ORM", "prisma drizzle typeorm sequelize knex"),
    _family("Web framework", "flask django fastapi litestar"),
    _family("Web framework", "express fastify koa hono nestjs"),
    _family("UI framework", "react vue svelte angular solidjs preact"),
    _family("State management", "redux zustand mobx jotai recoil"),
    _family("HTTP client", "requests httpx aiohttp"),
    _family("Date library", "moment dayjs date-fns luxon"),
    _family("API style", "graphql grpc trpc"),
    _family("CI", "github-actions gitlab-ci circleci jenkins travis buildkite", is_exclusive=True),
    _family("Code hosting", "github gitlab bitbucket gitea", is_exclusive=True),
    _family("Cloud", "aws gcp azure heroku vercel netlify hetzner"),
    _family("Infrastructure", "terraform opentofu pulumi cdk cloudformation"),
    _family("Containers", "docker podman"),
    _family("Issue tracker", "jira linear asana trello", is_exclusive=True),
)
#: Other spellings, as patterns, of the names above.
SPELLINGS = {
    "postgres": r"postgresql",
    "mongodb": r"mongo\b",
    "github-actions": r"github actions",
    "gitlab-ci": r"gitlab ci\b",
    "travis": r"travis ci\b",
    "gcp": r"google cloud",
    "single-quotes": r"single quotes|单引号",
    "double-quotes": r"double quotes|双引号",
    "tabs": r"制表符|\btab(?= ?缩进)",
    "spaces": r"(?:\d|two|four)[ -]spaces?\b|空格",
}


def families_of(name: str) -> list[Family]:
    return [family for family in FAMILIES if name in family.names]

"""Monthly estimates at list prices in US East, with no free tier. `python -m infra.costs` prints them."""

from dataclasses import dataclass

MILLION = 1_000_000
#: 21,600 runs for idle sessions, 8,640 for the index and 720 for expiry.
_SCHEDULED = 30_960
_OCU_HOUR = 0.24


@dataclass(frozen=True, slots=True)
class Use:
    """A month of it."""

    name: str
    events: int
    prompts: int
    #: Searches and other requests through MCP, the CLI and the browser.
    requests: int
    sessions: int
    stored_gb: float
    #: How long OpenSearch is awake. Each waking lasts at least ten minutes.
    search_hours: float
    indexing_hours: float


IDLE = Use("Idle", 0, 0, 0, 0, 0.1, 0, 0)
PERSONAL = Use("Personal", 22_000, 2_200, 220, 220, 1, 220 / 6, 176 / 6)
TEAM = Use("Team of ten", 220_000, 22_000, 2_200, 2_200, 10, 176, 220 / 6)


def common(use: Use) -> dict[str, float]:
    calls = use.events + use.prompts + use.requests
    gb_seconds = 1.73 * 0.15 * calls + 0.5 * 0.3 * use.events + 0.75 * 0.2 * _SCHEDULED
    gb_seconds += 0.5 * 60 * use.sessions  # Distilling, which mostly waits for a model.
    writes = 46 * use.events + 500 * use.sessions + 20 * (use.prompts + use.requests) + 4 * _SCHEDULED
    reads = 15 * calls + 8 * _SCHEDULED
    return {
        "Lambda": gb_seconds * 0.0000133 + (calls + use.events + _SCHEDULED) * 0.20 / MILLION,
        "API Gateway": calls * 1.00 / MILLION,
        "DynamoDB": (writes * 0.625 + reads * 0.125) / MILLION + use.stored_gb * (0.25 + 0.20),
        "SQS": (650_000 + 3 * use.events) * 0.40 / MILLION,
        "Step Functions": (3 + 10) * 4 * use.sessions * 25 / MILLION,
        "S3, Bedrock": 0.01 + calls * 2 / MILLION,
        "Secrets Manager": 0.40,
        "CloudWatch, X-Ray": 6 * 0.10 + (calls + use.events + _SCHEDULED) * 5.50 / MILLION,
    }


def engines(use: Use) -> dict[str, float]:
    return {
        "opensearch": (2 * use.search_hours + use.indexing_hours) * _OCU_HOUR + use.stored_gb * 0.024,
        "s3vectors": use.stored_gb * 0.06
        + use.events * 4 / MILLION * 0.20
        + 2 * use.requests * 2.50 / MILLION,
    }


def total(use: Use, engine: str) -> float:
    return sum(common(use).values()) + engines(use)[engine]


def advice(chosen: str) -> str:
    lines = [f"Search engine: {chosen}. Estimated cost a month (docs/aws.md has the arithmetic):"]
    for engine in engines(IDLE):
        figures = ", ".join(f"{use.name.lower()} ${total(use, engine):.0f}" for use in (IDLE, PERSONAL, TEAM))
        lines.append(f"  -c search={engine:<11} {figures}")
    return "\n".join(
        [*lines, "S3 Vectors is far cheaper. OpenSearch ranks keywords better. Hooks use neither."]
    )


def table() -> str:
    uses = (IDLE, PERSONAL, TEAM)
    rows = {name: [common(use)[name] for use in uses] for name in common(IDLE)}
    for engine, title in (("opensearch", "OpenSearch"), ("s3vectors", "S3 Vectors")):
        rows[title] = [engines(use)[engine] for use in uses]
        rows[f"**Total with {title}**"] = [total(use, engine) for use in uses]
    lines = [
        f"| {name} | {' | '.join(f'${value:.2f}' for value in values)} |" for name, values in rows.items()
    ]
    return "\n".join([f"| | {' | '.join(use.name for use in uses)} |", "|---|---|---|---|", *lines])


if __name__ == "__main__":
    print(table())

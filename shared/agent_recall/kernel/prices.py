"""What a request to a model costs, by the list that genai-prices ships. Nothing is ever fetched."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_ON_BEDROCK = re.compile(r"(?:[a-z-]+\.)?[a-z]+\.(?=[a-z])")


def cost(
    model: str, *, input: int, cache_read: int, cache_write: int, output: int, at: datetime
) -> float | None:
    """Dollars for one request, or None for an unknown model. `input` leaves out cached tokens.

    Some rates rise with the length of the prompt, so do not pass the sum of several requests.
    """
    if (listed := _listing(model.strip().lower())) is None:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input + cache_read + cache_write,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        output_tokens=output,
    )
    moment = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    return float(
        calc_price(usage, listed[0], provider_id=listed[1], genai_request_timestamp=moment).total_price
    )


@lru_cache(maxsize=1024)
def _listing(model: str) -> tuple[str, str | None] | None:
    """The name and provider under which the list has a model: whoever resells it first, then its maker."""
    from genai_prices import Usage, calc_price

    bare = model.rpartition("/")[2]
    guesses: list[tuple[str, str | None]] = []
    if prefix := _ON_BEDROCK.match(bare):
        guesses += [(bare, "aws"), (re.sub(r"-v\d+(:\d+)?$", "", bare[prefix.end() :]), None)]
    elif bare != model:
        guesses.append(("/".join(model.split("/")[-2:]), "openrouter"))
    guesses += [(bare, None), *[(bare, "zai")] * bare.startswith("glm")]
    for name, provider in guesses:
        try:
            calc_price(Usage(), name, provider_id=provider)
        except LookupError:
            continue
        return name, provider
    return None

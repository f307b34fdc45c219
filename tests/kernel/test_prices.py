from datetime import UTC, datetime

import pytest

from agent_recall.kernel.prices import cost


def price(model):
    return cost(
        model, input=1000, cache_read=2000, cache_write=4000, output=100, at=datetime(2026, 1, 1, tzinfo=UTC)
    )


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-20250929",
        "us.anthropic.claude-sonnet-4-20250514-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-20250514-v1:0",
        "anthropic/claude-sonnet-4.5",
        "my-gateway/Claude-Sonnet-4-5",
    ],
)
def test_each_kind_of_token_has_its_rate_under_any_name_of_the_model(model):
    assert price(model) == pytest.approx((1000 * 3 + 2000 * 0.3 + 4000 * 3.75 + 100 * 15) / 1e6)


@pytest.mark.parametrize("model", ["", "<synthetic>", "home-made", "a/b", "us.nobody.nothing-v1:0"])
def test_an_unknown_model_has_no_price(model):
    assert price(model) is None

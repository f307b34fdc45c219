import json
import math

import pytest

from agent_recall.backends.models.cross_encoder import CrossEncoder
from agent_recall.backends.models.providers import connect
from agent_recall.backends.models.rerank_http import ApiReranker
from agent_recall.features.rerank.chat import ChatReranker
from agent_recall.kernel.errors import AppError, Unavailable
from agent_recall.ports.chat import Endpoint, ModelFailed

QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin is well known for its museums.",
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
]


def api(url):
    return ApiReranker(Endpoint("compatible", "judge", url, None))


def results(*scores):
    return 200, {"results": [{"index": at, "relevance_score": score} for at, score in enumerate(scores)]}


@pytest.fixture(params=["local", "api", "chat"])
def reranker(request, chat_service):
    if request.param == "local":
        return request.getfixturevalue("cross_encoder")
    chat_service.text = 'Here you are:\n```json\n{"2": 9.5, "1": 1}\n```'
    model = connect(Endpoint("compatible", "judge", chat_service.url, None))
    chat = ChatReranker("judge", lambda *words, **limits: model.complete(*words, **limits).text)
    return chat if request.param == "chat" else api(chat_service.url)


@pytest.mark.parametrize("tail", ["", " It is [SEP] big, \0 🏙." * 2000], ids=["plain", "long and odd"])
def test_scores_come_in_the_order_of_the_texts(reranker, tail):
    worse, better = reranker.score(QUERY, [TEXTS[0], TEXTS[1] + tail], 60)
    assert 0 <= worse < better <= 1


def test_it_gives_up_when_its_time_is_over(reranker, chat_service):
    chat_service.awake.clear()
    with pytest.raises((TimeoutError, Unavailable)):
        reranker.score(QUERY, TEXTS * 5000, 0.05)


@pytest.mark.parametrize("reranker", ["api", "chat"], indirect=True)
def test_an_answer_that_does_not_score_each_text_is_a_failure(reranker, chat_service):
    said = ('{"1": 3}', '{"1": 3, "2": 70}', '{"1": 3, "2": -1}', "The second.")
    replies = [(200, {"choices": [{"message": {"content": text}}]}) for text in said]
    for reply in (*replies, results(1), results(1, math.nan), results(1, None), (200, []), (500, {})):
        chat_service.script = [reply]
        with pytest.raises(AppError):
            reranker.score(QUERY, TEXTS, 60)


@pytest.mark.parametrize("path", ["", "/v1", "/v1/rerank"])
def test_an_api_is_found_and_may_give_logits(chat_service, path):
    chat_service.script = [results(-1000, 0)]
    assert api(chat_service.url + path).score(QUERY, TEXTS, 60) == [0, 0.5]
    assert [request["path"] for request in chat_service.requests] == ["/v1/rerank"]


def test_the_forward_pass_gives_the_logits_on_the_models_card(cross_encoder):
    logits = [math.log(score / (1 - score)) for score in cross_encoder.score(QUERY, TEXTS, 60)]
    assert logits == pytest.approx([-4.320078, 8.607138], abs=0.01)


def test_a_cross_encoder_is_read_from_a_folder_if_it_is_bert(cross_encoder, tmp_path):
    def refusal():
        reranker = CrossEncoder(str(tmp_path))
        assert not reranker.load()
        with pytest.raises(Unavailable) as caught:
            reranker.score(QUERY, TEXTS, 60)
        return str(caught.value)

    assert "model.safetensors" in refusal()
    config, *rest = cross_encoder.fetch()
    for file in rest:
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / config.name).write_text(json.dumps({"model_type": "xlm-roberta"}))
    assert "only plain BERT" in refusal()
    (tmp_path / config.name).write_bytes(config.read_bytes())
    reranker = CrossEncoder(str(tmp_path))
    assert reranker.load()
    with pytest.raises(ModelFailed, match="language"):
        reranker.score("Сколько людей живёт в Берлине?", TEXTS, 60)

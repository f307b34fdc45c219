from tests.support.tools import contents


def test_reranking_is_set_up_shown_and_overruled(laptop, chat_service):
    key, texts = "Zq81mXv04TbnLp62RwyC7h3k", ["Deploy.", "We deploy on Mondays, from the office."]
    for text in texts:
        laptop.run("remember", text)
    assert "Off, unless a search asks · local · cross-encoder/" in laptop.run("model", "rerank").stdout

    address = f"--base-url={chat_service.url}"
    shown = laptop.run("model", "rerank", "api", address, "--model=judge", "--seconds=15", stdin=key).stdout
    assert shown == f"On · api · judge · {chat_service.url} · key …7h3k · at most 15 s\n"
    assert not laptop.json("recall", "deploy", "--no-rerank")["reranked"]
    assert not laptop.json("model", "rerank", "off")["rerankEnabled"]
    assert contents(laptop.json("recall", "deploy", "--rerank")["memories"]) == texts[::-1]
    assert "rerank 1.00; shares deploy" in laptop.run("recall", "deploy", "--rerank", "--explain").stdout

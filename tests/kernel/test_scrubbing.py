import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scrubbing import needs_scrubbing, scrub, scrub_json

LABELS = [
    "password",
    "API_KEY",
    "Authorization",
    "Bearer",
    "curl x -u me",
    "密码是",
    "token is ",
    "db://me",
    "--token ",
    "",
]
GLUE = ['"', "'", "\\", ":", "=", " ", "\t", "\n", "`", "Basic ", "@h", "=>"]
VALUES = ["hunter2-Zx9Qw8Er7", "sk-Zx9Qw8Er7Ty6Ui5Op4As3", "<private>x", "-----BEGIN KEY-----\nabc"]
glue = st.lists(st.sampled_from(GLUE), max_size=3).map("".join)
texts = st.tuples(glue, st.sampled_from(LABELS), glue, st.sampled_from(VALUES), glue).map("".join)


@settings(max_examples=1500)
@given(texts)
def test_the_sieve_lets_nothing_pass_that_redaction_would_change(text):
    assert scrub(text) == redact(text)
    for record in ({"text": text}, {"arguments": json.dumps({"cmd": text}, ensure_ascii=False)}):
        if redact(text) != text:
            assert needs_scrubbing(json.dumps(record, ensure_ascii=False).encode())
            assert scrub_json(record) != record

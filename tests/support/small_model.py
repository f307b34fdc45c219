"""A real, very small chat model behind llama.cpp's server. The hub has it as safetensors, not as GGUF."""

import json
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from agent_recall.backends.models import in_process
from tests.support.tools import eventually, free_port, program

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def fetch():
    """Its files by name. A model that is already here costs no request."""

    def pick(find):
        found = {name: find(name) for name in _FILES}
        if not all(found.values()):
            raise FileNotFoundError(f"{NAME} lacks one of {', '.join(_FILES)}.")
        return found

    return in_process.fetch(NAME, pick, "Chat model", lambda _: None)


def convert(files, target):
    import gguf

    config, chat, tokenizer = (
        json.loads(files[name].read_bytes())
        for name in ("config.json", "tokenizer_config.json", "tokenizer.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The template opens with it.
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in _tensors(files["model.safetensors"]):
        count = heads.get(name.split(".")[-2])
        weights = _paired(stored, count) if count else stored
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(path):
    """numpy has no bfloat16, which is the upper half of a float32."""
    import numpy as np
    import safetensors

    for name, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        assert tensor["dtype"] == "BF16", f"{name} is {tensor['dtype']}."
        widened = np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16
        yield name, widened.view(np.float32).reshape(tensor["shape"])


def _paired(weights, heads):
    """The hub's layout rotates each head's first half against its second; llama.cpp rotates neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[-1]).swapaxes(1, 2).reshape(weights.shape)


@contextmanager
def serving(server_program, files):
    """The base URL of a server whose answers are greedy."""
    with tempfile.TemporaryDirectory() as folder:
        convert(files, weights := Path(folder) / "model.gguf")
        port, log = free_port(), Path(folder) / "log"
        options = f"--host 127.0.0.1 --port {port} --offline --no-ui --seed 1 --temp 0 --ctx-size 8192"
        # Threads spin while they wait for each other, which is very slow beside another test worker.
        sparing = "--threads 1 --parallel 1 --cache-ram 0"
        command = [server_program, "--model", weights, *options.split(), *sparing.split()]
        with (
            log.open("wb") as output,
            subprocess.Popen(command, env={"HOME": folder}, stdout=output, stderr=output) as server,
        ):

            def is_up():
                assert server.poll() is None, log.read_text(errors="replace")[-2000:]
                with suppress(httpx.TransportError):
                    return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

            try:
                eventually(is_up, 120)
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                server.kill()


@pytest.fixture(scope="module")
def small_model():
    """What `POST /api/llm-configs` takes."""
    server_program = program("llama-server")
    try:
        files = fetch()
    except OSError:
        pytest.skip(f"needs the model {NAME}")
    with serving(server_program, files) as url:
        yield {"provider": "compatible", "model": NAME, "baseUrl": url}

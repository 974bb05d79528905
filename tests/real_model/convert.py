"""Downloads a Llama-style model and writes it as 8-bit GGUF: `convert.py REPOSITORY FILE`."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Importing it lets numpy read bfloat16.
import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def fetch_json(repository, name):
    return json.loads(Path(hf_hub_download(repository, name)).read_text("utf-8"))


def describe_network(writer, config):
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer, config, tokenizer):
    tokens = [token for token, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda item: item[1])]
    controls = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in controls else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def interleave_halves(weights, heads):
    """ggml rotates neighbouring rows of a head, where the original pairs its first half with its second."""
    rows = numpy.arange(len(weights)).reshape(heads, 2, -1)
    return weights[rows.transpose(0, 2, 1).ravel()]


def add_weights(writer, config, path):
    ggml_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, stored in load_file(path).items():
        weights = stored.astype(numpy.float32)
        if heads := rotated.get(name.split(".")[-2]):
            weights = interleave_halves(weights, heads)
        ggml_name = ggml_names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(ggml_name, weights)
        else:
            writer.add_tensor(ggml_name, gguf.quants.quantize(weights, eight_bit), raw_dtype=eight_bit)


def main(repository, target):
    config = fetch_json(repository, "config.json")
    unfinished = Path(f"{target}.part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, config, fetch_json(repository, "tokenizer.json"))
    add_weights(writer, config, hf_hub_download(repository, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    main(*sys.argv[1:])

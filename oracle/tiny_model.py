"""Writes a GGUF model with one token for each byte, which always answers "x". Only its cache is of interest."""

import sys

import numpy as np
from gguf import GGUFWriter, TokenType

WIDTH = 32
SPECIAL = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
BYTES = {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
# SentencePiece spells a space as U+2581, which would otherwise take three tokens.
VOCABULARY = SPECIAL | BYTES | {"\u2581": TokenType.NORMAL}


def tensors() -> dict[str, np.ndarray]:
    """Random weights would emit invalid UTF-8, which the server answers with an error."""
    output = np.zeros((len(VOCABULARY), WIDTH))
    output[list(VOCABULARY).index("<0x78>")] = 10
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    return {
        "token_embd": np.ones_like(output),
        "output": output,
        **{name: np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
        **{f"blk.0.{name}": np.zeros((WIDTH, WIDTH)) for name in matrices},
    }


def write(path: str) -> None:
    writer = GGUFWriter(path, "llama")
    writer.add_context_length(16384)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(VOCABULARY))
    writer.add_token_types(list(VOCABULARY.values()))
    writer.add_add_space_prefix(False)
    for name, tensor in tensors().items():
        writer.add_tensor(f"{name}.weight", tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write(sys.argv[1])

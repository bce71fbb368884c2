"""Quantises the linear layers of a small language model in several ways, and prints its perplexity after each.

    python quantize_model.py                                  # on a GPU if there is one
    python quantize_model.py --model distilbert/distilgpt2 --tokens 128

The text is Python's own help on the language, unless --text names a file. The output layer stays as it is.
"""

import argparse
import copy
import math
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
from tilemm.torch import QuantizedLinear
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

# The weights' type, their blocks of outputs by inputs, and the activations' type.
WAYS: dict[str, tuple[Any, Any, Any]] = {
    "FP8, block scales": ("e4m3", (128, 128), "e4m3"),
    "int8, row and column scales": ("int8", (1, None), "int8"),
    "int8 weights": ("int8", (1, None), None),
    "int4 weights, groups of 32": ("int4", (1, 32), None),
}


def quantized(model: Any, dtype: Any, block: Any, activations: Any) -> Any:
    model = copy.deepcopy(model)
    for name, layer in list(model.base_model.named_modules()):
        if isinstance(layer, (torch.nn.Linear, Conv1D)):
            replacement = QuantizedLinear.from_linear(layer, dtype, block=block, activations=activations)
            model.base_model.set_submodule(name, replacement)
    return model


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--text", type=Path)
    parser.add_argument("--tokens", type=int, default=1024)
    options = parser.parse_args()
    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
    text = options.text.read_text() if options.text else topics["objects"] + topics["execmodel"]
    encode = AutoTokenizer.from_pretrained(options.model)
    tokens = encode(text, return_tensors="pt", truncation=True, max_length=options.tokens).input_ids.to(device)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype).to(device)

    def report(name: str, version: Any) -> None:
        print(f"{name:30} perplexity {math.exp(version(tokens, labels=tokens).loss):.2f}")

    report("as it came", model)
    for name, way in WAYS.items():
        report(name, quantized(model, *way))


if __name__ == "__main__":
    main()

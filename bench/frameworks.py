#!/usr/bin/env python3
"""Times tilemm inside PyTorch and JAX beside the framework's own products, taking turns in one process.

Each section prints a table, and every timed result is checked against the framework's. The sections that start with
cpu- need no GPU, and cpu-models downloads its models.
"""

import argparse
import importlib
import os

import tilemm
import torch

# The module and its function. Transformers takes seconds to import, so a module waits until it is needed.
SECTIONS = {
    "rows": ("framework_products", "changing_rows"),
    "memory": ("framework_products", "full_memory"),
    "routing": ("framework_products", "routing_on_gpu"),
    "training": ("framework_models", "training_steps"),
    "short": ("framework_models", "short_inputs"),
    "jax": ("framework_products", "under_jit"),
    "cpu-routing": ("framework_products", "routing_on_cpu"),
    "cpu-models": ("framework_models", "on_cpu"),
}


def run_section(name: str) -> None:
    on_cpu = name.startswith("cpu-")
    device = (
        f"{tilemm.devices()[0].name}, {torch.get_num_threads()} threads" if on_cpu else torch.cuda.get_device_name()
    )
    print(f"\n{name}: tilemm's speed over the framework's; {device}, PyTorch {torch.__version__}\n")
    torch.manual_seed(0)
    module, function = SECTIONS[name]
    for index, row in enumerate(getattr(importlib.import_module(module), function)()):
        if index == 0:
            ways = [f"`{way}`" for way in row["ratios"]]
            print(f"| work | {row['peer']}, ms | {' | '.join(ways)} | note |\n|---|--:|{'--:|' * len(ways)}---|")
        ratios = " | ".join(f"{ratio:.2f}x" for ratio in row["ratios"].values())
        print(f"| {row['work']} | {row['peer_ms']:.3g} | {ratios} | {row.get('note', '')} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default, all that need a GPU")
    sections = parser.parse_args().sections or [name for name in SECTIONS if not name.startswith("cpu-")]
    for name in sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name}")
        if not name.startswith("cpu-") and not torch.cuda.is_available():
            parser.error(f"the section {name} needs a CUDA device")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for name in sections:
        run_section(name)


if __name__ == "__main__":
    main()

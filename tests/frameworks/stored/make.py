"""Writes a layer into the current folder, pickled, traced and exported. Run it with release 1.0.0 installed."""

import io
import zipfile

import tilemm.torch
import torch

x = torch.arange(6.0).view(2, 3)
layer = tilemm.torch.replace_linear(torch.nn.Linear(3, 2), accuracy="strict", batch_invariant=True)
layer.load_state_dict({"weight": x, "bias": torch.tensor([1.0, -1])})
torch.save(layer, "layer.pt")

# The debugging records hold the paths of the computer that runs this, so they are left out.
traced = io.BytesIO(torch.jit.trace(layer, x).save_to_buffer())
with zipfile.ZipFile(traced) as whole, zipfile.ZipFile("traced.pt", "w") as kept:
    for name in whole.namelist():
        if not name.endswith(".debug_pkl"):
            kept.writestr(name, whole.read(name))
program = torch.export.export(layer, (x,))
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)
torch.export.save(program, "exported.pt2")

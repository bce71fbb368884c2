"""What each section of the report runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import random_shapes

HERE = Path(__file__).resolve().parent
Cells = dict[str, str]


@dataclass(frozen=True)
class Section:
    about: str
    rows: list[Cells]  # the suite that `tilemm bench` reads
    options: tuple[str, ...] = ()
    device: str = "cuda"
    process_per_type: bool = False
    script: str = ""  # run in place of `tilemm bench`; it prints the same JSON
    variables: dict[str, str] = field(default_factory=dict)


def suite(name: str, *classes: str) -> list[Cells]:
    lines = [line.split() for line in (HERE / name).read_text().splitlines() if line and not line.startswith("#")]
    rows = [dict(zip(lines[0], cells)) for cells in lines[1:]]
    return [row for row in rows if not classes or row["class"] in classes]


def each(rows: list[Cells], types: str, **cells: str) -> list[Cells]:
    return [{**row, "type": name, **cells} for name in types.split() for row in rows]


def shapes(kind: str, *sizes: tuple[int, int, int]) -> list[Cells]:
    return [{"class": kind, "name": f"{m}x{n}x{k}", "m": str(m), "n": str(n), "k": str(k)} for m, n, k in sizes]


def squares(*sides: int) -> list[Cells]:
    return shapes("square", *((side, side, side) for side in sides))


def thin_shapes() -> list[Cells]:
    """Every size up to 17, and then each multiple of 8 and the size after it, where a new tile would begin.
    The class names the size that varies."""
    sizes = [size for size in range(1, 129) if size <= 16 or size % 8 < 2]
    rows = shapes("m", *((size, 14336, 4096) for size in sizes))
    rows += shapes("n", *((14336, size, 4096) for size in sizes))
    return [{**row, "layout": "NT"} for row in rows]


def llama_layers(*tokens: int) -> list[Cells]:
    """Three layers of Llama 3 8B, for several counts of tokens."""
    layers = ((6144, 4096), (28672, 4096), (4096, 14336))
    rows = shapes("layer", *((m, n, k) for m in tokens or (1, 16, 64, 256, 4096) for n, k in layers))
    return [{**row, "layout": "NT"} for row in rows]


def invariant_layers() -> list[Cells]:
    """Those, and a narrow one, which has the fewest tiles. The class names the layer."""
    tokens = 1, 16, 64, 256, 1024, 4096
    narrow = [{**row, "layout": "NT"} for row in shapes("layer", *((m, 1024, 4096) for m in tokens))]
    return [{**row, "class": f"{row['n']}x{row['k']}"} for row in llama_layers(*tokens) + narrow]


EXPERTS = {  # groups, rows in all, n and k
    "DeepSeek-V3 prefill": (8, 32768, 4096, 7168),
    "DeepSeek-V3 decode": (32, 1024, 4096, 7168),
    "Qwen3 prefill": (128, 32768, 1536, 2048),
    "Qwen3 decode": (128, 512, 1536, 2048),
    "Mixtral prefill": (8, 8192, 28672, 4096),
    "gpt-oss prefill": (128, 16384, 5760, 2880),
}


def experts() -> list[Cells]:
    """The first product of some mixtures of experts. The class says how it runs; a token has four experts."""
    rows = []
    for name, (groups, m, n, k) in EXPERTS.items():
        row = {"name": name.replace(" ", "_"), "groups": str(groups), "m": str(m), "n": str(n), "k": str(k)}
        forward = [{**row, "class": "groups", "layout": "NT"}]
        rows += each(forward, "bf16") + each(forward, "e4m3", scales="rows")
        rows += each(forward, "f32") if m >= 256 * groups else []
        rows += each(
            [{**forward[0], "class": "fused", "a_rows": str(m // 4)}], "bf16", gate="halves", activation="silu"
        )
        gradient = {**row, "class": "gradient", "m": str(n), "n": str(k), "k": str(m), "layout": "TN"}
        rows += each([gradient], "bf16", groups_along="k") if "prefill" in name else []
    return rows


def gated_layers() -> list[Cells]:
    """Llama 3 8B's gated layer, without a gate and with each."""
    layer = [{**row, "layout": "NT"} for row in shapes("gate", *((m, 28672, 4096) for m in (1, 16, 256, 4096)))]
    rows = each(layer, "bf16 f32") + each(layer, "e4m3", scales="rows") + each(layer, "bf16", weights="int4")
    return rows + [{**row, "gate": "halves,interleaved", "activation": "silu"} for row in rows]


def ragged_layers() -> list[Cells]:
    """A quarter of Qwen2 72B's last MLP layer, and GPT-2's vocabulary at Llama's width and at its own. Each is
    followed by its aligned neighbour."""
    rows = shapes("8192x7392", *((m, 8192, k) for m in (16, 4096) for k in (7392, 7424)))
    for k in (4096, 768):
        rows += shapes(f"50257x{k}", *((m, n, k) for m in (16, 4096) for n in (50257, 50304)))
    return [{**row, "layout": "NT"} for row in rows]


def main_quantised(rows: list[Cells], **cells: str) -> list[Cells]:
    scaled = each(rows, "e4m3", scales="tensor,rows,blocks", **cells) + each(rows, "i8", scales="rows", **cells)
    return scaled + each(rows, "bf16", weights="int4", **cells)


def to_quantise() -> list[Cells]:
    """The operands of a layer with 4096 tokens. In the layout NN, B's blocks lie across its rows."""
    layer = shapes("layer", (4096, 14336, 4096))
    rows = each(layer, "e4m3", scales="tensor,rows,blocks", layout="NT") + each(layer, "i8", scales="rows", layout="NT")
    rows += each(layer, "e4m3", scales="blocks", layout="NT", out_type="f32")
    return rows + each(layer, "bf16", weights="int4,mxfp4", layout="NT,NN")


def random_on_cpu() -> list[Cells]:
    """The class parts the products whose time is mostly that of the call."""
    rows = random_shapes.rows(seed=1, largest=2048)[:200]
    is_small = [int(row["m"]) * int(row["n"]) * int(row["k"]) < 32**3 for row in rows]
    return [{**row, "class": "tiny" if small else "larger"} for row, small in zip(rows, is_small)]


def cpu_sections(prefix: str, variables: dict[str, str]) -> dict[str, Section]:
    """oneDNN has no tuned AVX2 kernels for 16-bit types, and its i8 results there are not exact."""
    whole = each(suite("shapes-cpu.tsv"), "f32 f64 c64 c128" + ("" if variables else " bf16 f16 i8"))
    random, held = each(random_on_cpu(), "f32 f64"), ", held to AVX2" if variables else ""
    return {
        f"{prefix}{kind}-{name}": Section(
            f"{about} on {threads}{held}", rows, options + method, "cpu", variables=variables
        )
        for kind, about, rows, method in (
            ("", "the suite", whole, ()),
            ("-random", "200 shapes", random, ("--quick", "--rounds", "7")),
        )
        for name, threads, options in (("one", "one thread", ("--threads", "1")), ("all", "all threads", ()))
    }


def make_sections() -> dict[str, Section]:
    whole, large = suite("shapes.tsv"), suite("shapes.tsv", "large")
    modes = "default,fast,tf32,strict"
    with_peers = each(whole, "bf16 f16 f64 c64 c128 i8") + each(whole, "f32", accuracy=modes)
    deep = shapes("accuracy", *((2048, 2048, k) for k in (1024, 4096, 16384)))
    data = "normal,positive,wide,cancelling"
    structures = "kernel decay softmax gated huge rows nan inf one-row quarter worst".split()
    structured = ",".join(["normal", *structures, *(f"b-{name}" for name in structures)])
    return {
        "burst": Section(
            "the suite in bursts", with_peers + each(whole, "u8") + each(large, "c64", accuracy="fast,tf32,strict")
        ),
        "cupy": Section("the suite in i32 and i64, beside CuPy", each([{}], "i32 i64"), script="cupy_integers.py"),
        "sustained": Section(
            "the suite's large class with no pauses",
            [row for row in with_peers if row["class"] == "large"],
            ("--sustained",),
        ),
        "random": Section(
            "400 random shapes",
            each(random_shapes.rows(), "bf16 f64") + each(random_shapes.rows(), "f32", accuracy="default,tf32"),
            ("--quick", "--burst", "2", "--pause", "3"),
        ),
        "thin": Section("m or n from 1 to 128", each(thin_shapes(), "bf16 f32"), ("--quick",)),
        "data": Section(
            "f32 and c64 on structured and extreme data",
            each(squares(4096), "f32 c64", accuracy="default,fast", data=structured),
            ("--quick",),
        ),
        "epilogue": Section(
            "the cost of bias and activation",
            each(large, "bf16 f32 f64")
            + each(large, "bf16 f32 f64", bias="yes", activation="none,relu,gelu,gelu_tanh,silu"),
            ("--no-peer",),
        ),
        "invariance": Section(
            "the cost of batch invariance",
            each(whole, "bf16 f16 f32 f64 c64 c128 i8 i32 i64", batch_invariant="no,yes"),
            ("--no-peer", "--quick"),
        ),
        "invariant-rows": Section(
            "batch invariance beside plain cuBLAS, from one row to many",
            each(invariant_layers(), "bf16 f32", batch_invariant="yes"),
            ("--quick",),
        ),
        "host": Section(
            "operands in pageable memory",
            each(squares(2048, 4096, 8192), "bf16 f32 f64", host="yes"),
            ("--rounds", "3"),
        ),
        "overhead": Section(
            "a first product, a warm call and the library's size",
            each(squares(1024, 64), "bf16 f32"),
            ("--overhead",),
            process_per_type=True,
        ),
        "accuracy": Section(
            "errors on four kinds of data",
            each(deep, "f32 c64", accuracy=modes, data=data)
            + each(deep, "bf16 f16", out_type="f32", data=data)
            + each(deep, "f64", data=data),
            ("--quick", "--rounds", "1", "--burst", "0", "--samples", "2048"),
        ),
        "residues": Section(
            "f64, c128, i64 and a modulus, by residues",
            each(squares(4096, 8192, 16384), "f64", accuracy="fast")
            + each(squares(4096, 8192), "c128", accuracy="fast")
            + each(squares(4096, 8192), "i64", modulus="none,1000000007,251"),
        ),
        "residues-data": Section(
            "the speed and the error of f64 by residues on other data",
            each(squares(8192), "f64", accuracy="fast", data=data + ",hilbert,graded,kernel,nan"),
            ("--rounds", "3", "--samples", "2048"),
        ),
        "quantised": Section(
            "FP8 and int8 with scales, and quantised weights",
            each(llama_layers(), "e4m3", scales="tensor,rows,blocks,groups")
            + each(llama_layers(), "i8", scales="rows,zeros,blocks")
            + each(llama_layers(), "bf16", weights="int4,mxfp4,int8,e4m3"),
            ("--quick",),
        ),
        "quantize": Section("quantising a product's operands, beside a copy", to_quantise(), ("--quantize", "--quick")),
        "grouped": Section("the grouped products of mixtures of experts", experts(), ("--quick",)),
        "gate": Section("the cost of the gate", gated_layers(), ("--no-peer", "--quick")),
        "quantised-torch": Section(
            "FP8 and int8 with scales, beside PyTorch",
            [
                row
                for name in ("tensor", "rows", "blocks", "groups")
                for row in each(llama_layers(), "e4m3", scales=name)
            ]
            + each(llama_layers(), "i8", scales="rows"),
            script="torch_quantised.py",
        ),
        "quantised-costs": Section(
            "the cost of batch invariance and of ragged sizes in quantised products",
            main_quantised(llama_layers(1, 16, 64, 4096), batch_invariant="no,yes") + main_quantised(ragged_layers()),
            ("--no-peer", "--quick"),
        ),
        "packed": Section(
            "f32, c64, i32 and i64 with and without packed weights",
            each(llama_layers(1, 16, 64, 128, 256, 1024, 4096), "f32", packed="no,yes")
            + each(llama_layers(16, 256, 1024), "c64 i32 i64", packed="no,yes"),
            ("--quick",),
        ),
        "experts": Section(
            "grouped products, the gate and a mixture of experts, beside PyTorch", [], script="experts.py"
        ),
        **cpu_sections("cpu", {}),
        **cpu_sections("avx2", {"TILEMM_MAX_CPU_ISA": "avx2"}),
        "opencl": Section(
            "squares and the odd class",
            each(squares(1024, 4096) + suite("shapes.tsv", "odd"), "f32 f64"),
            device="opencl",
        ),
    }


SECTIONS = make_sections()


def suite_text(rows: list[Cells]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns] + [[row.get(key, "-") for key in columns] for row in rows]
    return "".join("\t".join(cells) + "\n" for cells in lines)

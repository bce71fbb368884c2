"""Kernels of one warp for the rows of h100_modern.tsv.

Run as a program on a GPU, it counts them with Nsight Compute, and prints the table with those counts.
"""

import csv
import subprocess
import tempfile
from pathlib import Path

Row = dict[str, str]

TABLE = Path(__file__).resolve().parent / "h100_modern.tsv"
METRICS = {"wavefronts": "memory_l1_wavefronts_shared", "sectors": "memory_l2_theoretical_sectors_global"}
HEAD = """#include <mma.h>
using namespace nvcuda;
#define SHARED(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))
"""


def read_rows() -> list[Row]:
    return list(csv.DictReader((line for line in TABLE.read_text().splitlines() if line[0] != "#"), delimiter="\t"))


def matrices(instruction: str, index: str) -> str:
    name, count, *transposed = instruction.split(".")
    registers = "{" + ", ".join(f"%{i}" for i in range(int(count[1]))) + "}"
    operands = f"{registers}, [%4]" if name == "ldmatrix" else f"[%4], {registers}"
    text = ".".join([name, "sync.aligned.m8n8", count, *transposed, "shared.b16"])
    words = ", ".join(f'"+r"(r[{i}])' for i in range(4))
    return f'asm volatile("{text} {operands};" : {words} : SHARED(s + 16 * ({index})) : "memory");'


def copy(instruction: str, index: str, source: str) -> str:
    kind, size = instruction.rsplit(".", 1)
    operands = f'SHARED(s + {size} * ({index})), "l"(g + {size} * ({source}))'
    return f'asm volatile("{kind}.shared.global [%0], [%1], {size}; cp.async.wait_all;" :: {operands} : "memory");'


def scalars(instruction: str, index: str) -> str:
    """`load.float.4` is four loads of a float, with i from 0 to 3 in the index."""
    operation, name, count = instruction.split(".")
    place = f"(({name} *)s)[{index}]"
    statement = f"r[0] = r[0] * 3 + (unsigned){place}" if operation == "load" else f"{place} = ({name})(r[0] + i)"
    return f"for (int i = 0; i < {count}; i++) {statement};"


def fragment(instruction: str, stride: str) -> str:
    """`wmma.matrix_a.half.row_major.s` is a load from shared memory; an accumulator is stored."""
    _, use, name, layout, space = instruction.split(".")
    if use == "accumulator":
        made = f"wmma::fragment<wmma::accumulator, 16, 16, 16, {name}> f; wmma::fill_fragment(f, (float)r[0]);"
        return f"{made} wmma::store_matrix_sync(({name} *){space}, f, {stride}, wmma::mem_{layout});"
    made = f"wmma::fragment<wmma::{use}, 16, 16, 16, {name}, wmma::{layout}> f;"
    used = "for (int i = 0; i < 4; i++) r[i] += ((unsigned *)f.x)[i];"
    return f"{made} wmma::load_matrix_sync(f, ({name} *){space}, {stride}); {used}"


def statement(row: Row) -> str:
    instruction = row["instruction"]
    if instruction.startswith("cp."):
        return copy(instruction, row["index"], row["source"])
    if instruction.startswith("wmma."):
        return fragment(instruction, row["index"])
    return (matrices if "matrix" in instruction else scalars)(instruction, row["index"])


def kernel(name: str, rows: list[Row]) -> str:
    """Row i stands on line i + 3 of the kernel. Its one other access is never made."""
    lines = [f'extern "C" __global__ void {name}(char *g, unsigned never) {{']
    lines.append("extern __shared__ __align__(128) char s[]; const int t = threadIdx.x; unsigned r[4] = {never};")
    lines += [f"{{ {statement(row)} }} __syncthreads();" for row in rows]
    return "\n".join([*lines, "if (never) *(unsigned *)g = r[0] + r[1] + r[2] + r[3]; }", ""])


def program(rows: list[Row]) -> str:
    kernels = "".join(kernel(f"row{i}", [row]) for i, row in enumerate(rows))
    launches = "".join(f"row{i}<<<1, 32, 32768>>>(g, 0);\n" for i in range(len(rows)))
    return (
        f"{HEAD}{kernels}int main() {{ char *g; cudaMalloc(&g, 65536);\n{launches}return cudaDeviceSynchronize(); }}\n"
    )


def measure(rows: list[Row]) -> dict[tuple[str, str], str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.cu").write_text(program(rows))
        subprocess.run(["nvcc", "-w", "-arch=sm_90", "-o", "rows", "rows.cu"], cwd=folder, check=True)
        command = [
            "ncu",
            "--clock-control",
            "none",
            "--cache-control",
            "none",
            "--csv",
            "--metrics",
            ",".join(METRICS.values()),
            "./rows",
        ]
        text = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    counts = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return {(count["Kernel Name"], count["Metric Name"]): count["Metric Value"] for count in counts}


if __name__ == "__main__":
    table = read_rows()
    measured = measure(table)
    print(*(line for line in TABLE.read_text().splitlines() if line[0] == "#"), sep="\n")
    print(*table[0], sep="\t")
    for number, entry in enumerate(table):
        entry.update({column: measured[f"row{number}", metric] for column, metric in METRICS.items()})
        print(*entry.values(), sep="\t")

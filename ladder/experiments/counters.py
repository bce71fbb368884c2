"""Compares the counts of `tilemm explain` for rungs 1 to 7 with those of Nsight Compute.

Usage: counters.py BIN, where BIN holds tilemm and the programs of the target ladder_experiments.
Each is compared twice: with its accesses as they are written, and optimised. Exits with 1 if any count differs.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

SIZE = 64
METRICS = {
    ("global", "load"): "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    ("global", "store"): "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    ("shared", "load"): "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    ("shared", "store"): "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def profile(program: Path) -> dict[tuple[str, str], int]:
    """Each count, by kernel and metric."""
    text = output_of("ncu", "--clock-control", "none", "--csv", "--metrics", ",".join(METRICS.values()), program, SIZE)
    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return {(row["Kernel Name"], row["Metric Name"]): int(row["Metric Value"].replace(",", "")) for row in rows}


def main(folder: Path) -> int:
    launch = f"--grid {SIZE // 16},{SIZE // 16} --block 16,16 --shape {SIZE}x{SIZE}x{SIZE} --json".split()
    differences = 0
    for program, options in ("ladder_counters_as_written", ["--as-written"]), ("ladder_counters", []):
        measured = profile(folder / program)
        print(f"{program:34}{'explain':>10}{'ncu':>10}")
        for rung in range(1, 8):
            (source,) = Path(__file__).resolve().parents[2].glob(f"src/ladder/{rung:02}_*.cu")
            report = json.loads(output_of(folder / "tilemm", "explain", source, *launch, *options))
            for (space, op), metric in METRICS.items():
                count = sum(
                    item["transactions"] for item in report["accesses"] if (item["space"], item["op"]) == (space, op)
                )
                differences += count != measured[report["kernel"], metric]
                print(f"{source.stem:20}{space:7}{op:7}{count:10}{measured[report['kernel'], metric]:10}")
    print(f"{differences} counts differ.")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)

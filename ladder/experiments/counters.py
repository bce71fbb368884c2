"""Compares the counts of `tilemm explain` for rungs 1 to 7 with those of Nsight Compute.

Usage: counters.py BIN, where BIN holds tilemm and the programs of the target ladder_experiments.
Exits with 1 if they differ for the kernels whose accesses the compiler left as they are written.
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
    as_written, optimised = profile(folder / "ladder_counters_as_written"), profile(folder / "ladder_counters")
    launch = f"--grid {SIZE // 16},{SIZE // 16} --block 16,16 --args A,B,C,m,n,k --shape {SIZE}x{SIZE}x{SIZE} --json"
    differences = 0
    print(f"{'':34}{'explain':>10}{'ncu, as written':>17}{'ncu, optimised':>16}")
    for source in sorted(Path(__file__).resolve().parents[1].glob("0[1-7]_*.cu")):
        report = json.loads(output_of(folder / "tilemm", "explain", source, *launch.split()))
        for (space, op), metric in METRICS.items():
            count = sum(
                item["transactions"] for item in report["accesses"] if (item["space"], item["op"]) == (space, op)
            )
            key = (report["kernel"], metric)
            differences += count != as_written[key]
            print(f"{source.stem:20}{space:7}{op:7}{count:10}{as_written[key]:17}{optimised[key]:16}")
    print(f"{differences} counts differ.")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)

"""Draws the diagrams of docs/ladder.md. The tiles, sectors and banks are cut from the pages of `tilemm explain`.

Usage: pictures.py TILEMM FOLDER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STYLE = "".join(
    line.removeprefix("svg ")
    for line in (ROOT / "cli/explain/report/page.css").read_text().splitlines()
    if re.match(r"svg [^{]", line)
)

Picture = tuple[int, int, str]  # width, height and elements


def explained(tilemm: str, rung: int, index: int) -> Picture:
    """The picture number `index` of a rung's page."""
    (source,) = ROOT.glob(f"src/ladder/{rung:02}_*.cu")
    launch = "--grid 8,5 --block 16,16 --args A,B,C,m,n,k --shape 80x128x96".split()
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        subprocess.run([tilemm, "explain", source, *launch, "--plot", page], check=True, stdout=subprocess.DEVNULL)
        width, height, body = re.findall(
            r"<svg [^>]*width=(\d+) height=(\d+)[^>]*>(.*?)</svg>", page.read_text(), re.S
        )[index]
    return int(width), int(height), re.sub(r'=([^"\s>]+)', r'="\1"', body)


def box(x: int, y: int, width: int, label: str, kind: str) -> str:
    text = f'<text x="{x + width // 2}" y="{y + 14}">{label}</text>'
    return f'<rect class="{kind}" x="{x}" y="{y}" width="{width}" height="20"/>{text}\n'


def owners(run: int) -> Picture:
    """Which lane holds each of the first 40 columns, if each load takes `run` of them."""
    lanes = [column // run % 16 for column in range(40)]
    cells = [box(24 * column + 1, 1, 24, str(lane), "" if lane else "extra") for column, lane in enumerate(lanes)]
    return 962, 24, "".join(cells)


def timeline(steps: list[tuple[int, int, int, str]]) -> Picture:
    """Each step is a row (0: the warp, 1: memory), a start, a length and a label."""
    body = '<text class="right" x="60" y="15">warp</text><text class="right" x="60" y="39">memory</text>\n'
    for row, start, length, label in steps:
        body += box(66 + start, 1 + 24 * row, length, label, "extra" if label == "stalled" else "" if row else "used")
    return 962, 48, body


def one_buffer(at: int) -> list[tuple[int, int, int, str]]:
    warp = [
        (0, at, 40, "load"),
        (0, at + 40, 160, "stalled"),
        (0, at + 200, 40, "store"),
        (0, at + 240, 200, "multiply"),
    ]
    return [*warp, (1, at + 40, 160, "fetching these tiles")]


def two_buffers(at: int) -> list[tuple[int, int, int, str]]:
    warp = [(0, at, 40, "load"), (0, at + 40, 200, "multiply"), (0, at + 240, 40, "store")]
    return [*warp, (1, at + 40, 160, "fetching the next tiles")]


def save(path: Path, parts: dict[str, Picture]) -> None:
    """Stacks the pictures, each under its caption."""
    body, y = "", 0
    for caption, (_, height, elements) in parts.items():
        body += f'<text class="left title" x="8" y="{y + 20}">{caption}</text>\n'
        body += f'<g transform="translate(8 {y + 28})">{elements}</g>\n'
        y += height + 36
    width = 16 + max(picture[0] for picture in parts.values())
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" viewBox="0 0 {width} {y}">\n'
        f'<style>{STYLE}</style>\n<rect width="{width}" height="{y}" style="stroke:none"/>\n{body}</svg>\n'
    )


def main(tilemm: str, folder: Path) -> None:
    width, _, tiles = explained(tilemm, 4, -1)
    save(folder / "tiles.svg", {"Block (2,1) of rung 4. Its first tiles are red.": (width, 262, tiles)})
    sectors = {
        "Rung 3: lanes down a column": explained(tilemm, 3, 0),
        "Rung 4: lanes along a row": explained(tilemm, 4, 0),
    }
    save(folder / "sectors.svg", sectors)
    banks = {5: "[column][row]", 6: "padded to 17", 7: "swizzled"}
    save(folder / "banks.svg", {f"Rung {rung}: {words}": explained(tilemm, rung, 1) for rung, words in banks.items()})
    vectors = {"Rung 8: the lane that holds each column": owners(1), "Rung 9: the same with float4": owners(4)}
    save(folder / "vectors.svg", vectors)
    overlap = {
        "Rung 9: the store comes straight after the load": timeline(one_buffer(0) + one_buffer(440)),
        "Rung 10: the multiply-adds come between": timeline(two_buffers(0) + two_buffers(280) + two_buffers(560)),
    }
    save(folder / "overlap.svg", overlap)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))

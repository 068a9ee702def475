"""Twenty Vela variants of MobileNetV2, against twenty calls of ExecuTorch's export script.

    .venv/bin/python benchmarks/twenty_variants.py [--calls N]

Ours is one whole search from an empty folder, with one job and no worker. The script is timed for N calls, and their
median is multiplied by twenty. Run it on an idle machine. It prints a Markdown table, and takes about three minutes.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from against_export_script import MOBILENET, TWO_LAYER_CNN, Subject


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=3, help="how often to time the export script (default: 3)")
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory() as folder:
        Subject(Path(folder, "cnn"), TWO_LAYER_CNN).export()  # so that neither side pays for a cold disk cache
        net = Subject(Path(folder, "mobilenet"), MOBILENET)
        ours = net.build("-j1", "worker=0", "tune=sram", "summary=summary.json").seconds
        (search,) = json.loads((net.folder / "summary.json").read_text())["tuning"]
        one_call = statistics.median(net.export().seconds for _ in range(calls))
    variants = len(search["candidates"])
    theirs = variants * one_call
    print(f"| Variants | ptekiln, s | Export script, median of {calls}, s | Times {variants}, s | Times faster |")
    print("|---:|---:|---:|---:|---:|")
    print(f"| {variants} | {ours:.1f} | {one_call:.1f} | {theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()

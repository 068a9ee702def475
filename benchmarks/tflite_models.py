"""MLPerf Tiny's `.tflite` files as libraries, against TFLite Micro; and the time to a first checked run.

    .venv/bin/python benchmarks/tflite_models.py FOLDER

FOLDER has the four int8 files. Flash is the library's code and model, as linked into a minimal application, against the
file that Vela compiles, with no interpreter counted. RAM is against the arena that Arm's image of TFLite Micro reports.
The time is that of a call in an empty folder with no worker, against ExecuTorch's export script on the same network.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from library_size import MLPERF, PTEKILN, build, linked, tflite_micros_arenas

EXPORT_SCRIPT = [sys.executable, "-m", "executorch.backends.arm.scripts.aot_arm_compiler", "--delegate", "--quantize"]
ROUNDS = 3


def compare_sizes(models: Path, folder: Path) -> None:
    arenas = tflite_micros_arenas(models, folder)
    print("| File | Flash | Vela's `.tflite` | RAM | TFLite Micro's arena |\n|---|---:|---:|---:|---:|")
    for name, stem in MLPERF.items():
        build(folder, f"model={models / stem}.tflite", "library=net", "output=out")
        sizes = linked(folder / "out/libnet.a", folder / "out", folder)
        theirs = (folder / f"{stem}_vela.tflite").stat().st_size
        figures = (sizes.code + sizes.model, theirs, sizes.scratch + sizes.other_ram, arenas[name])
        print(f"| `{stem}` | {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)


def seconds_in_an_empty_folder(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def compare_times(models: Path) -> None:
    ours = [*PTEKILN, f"model={models / MLPERF['ds_cnn']}.tflite", "run=1", "worker=0"]
    theirs = [*EXPORT_SCRIPT, "--target", "ethos-u55-128", "--model_name", "ds_cnn"]
    rounds = [tuple(map(seconds_in_an_empty_folder, (ours, theirs))) for _ in range(ROUNDS)]
    build_time, script_time = map(statistics.median, zip(*rounds, strict=True))
    shares = [built / exported for built, exported in rounds]
    print(f"\nTo a checked run: {build_time:.1f} s against {script_time:.1f} s,", end=" ")
    print(f"or {statistics.median(shares):.2f} of the script's time ({min(shares):.2f} to {max(shares):.2f}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, metavar="FOLDER")
    models = parser.parse_args().models.resolve()
    with tempfile.TemporaryDirectory() as folder:
        compare_sizes(models, Path(folder))
    compare_times(models)


if __name__ == "__main__":
    main()

"""What a model library adds to a minimal application, as generated code and on lite.

    .venv/bin/python benchmarks/library_size.py [--mlperf FOLDER]

The application initializes the model, writes an input, runs and reads an output. Sizes are from the linker's map, and
leave out the driver, the C library and the model's own bytes. Instructions are QEMU's count for one inference in our
runner, whose data cache is off. They are not cycles.

FOLDER has the int8 `.tflite` files of MLPerf Tiny. Arm's image of TFLite Micro then tells its arena for each.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PTEKILN = [sys.executable, "-c", "from ptekiln.cli.main import main; main()"]
LEAN = ["io=int8", "layout=nhwc"]
MLPERF = {
    "ds_cnn": "kws_ref_model",
    "resnet8": "pretrainedResnet_quant",
    "mobilenet_v1_025": "vww_96_int8",
    "deep_autoencoder": "ad01_int8",
}
CASES = {
    **{name: [f"model={name}", *LEAN] for name in MLPERF},
    "MobileNetV2": ["model=mv2", "weights=seeded", *LEAN],
    "MobileNetV2, float inputs and outputs": ["model=mv2", "weights=seeded"],
    "96x96 camera bytes": [f"model={ROOT}/tests/models/camera.py"],
}

_MAIN = """
#include "net.h"
int main(void) {
    if (!net_init()) return -1;
    net_input0()[0] = 1;
    return net_run() ? (int)net_output0()[0] : -1;
}
"""
_COMPILE = "arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -Os --specs=nano.specs --specs=nosys.specs"
_FROM_THE_LIBRARY = re.compile(r"^ (\.\S+)\s+0x[0-9a-f]+ +(0x[0-9a-f]+) .*libnet\.a\(", re.MULTILINE)
_ARMS_IMAGES = "mlia-ethos-u==0.1.0"
_LOADED = 'loaded = { origin = 0x9000_0000, size = "128 MiB", npu_port = ["axi1", "axi0"] }\n'


class Sizes(NamedTuple):
    code: int  # with its constants
    model: int
    scratch: int
    other_ram: int


def linked(library: Path, headers: Path, folder: Path) -> Sizes:
    """For a library called net. Leaves app.elf in the folder."""
    (folder / "app.c").write_text(_MAIN)
    driver = ROOT / "runner_src/driver"
    sources = ["app.c", driver / "ethosu_driver.c", library]
    folders = [f"-I{path}" for path in (headers, driver, driver.parent)]
    linking = ["-nostartfiles", "-Wl,--entry=main,--gc-sections,-Map=app.map", "-lm", "-o", "app.elf"]
    subprocess.run([*_COMPILE.split(), *folders, *sources, *linking], cwd=folder, check=True)
    return sizes_in(folder / "app.map")


def sizes_in(link_map: Path) -> Sizes:
    sizes = Counter[str]()
    for section, size in _FROM_THE_LIBRARY.findall(link_map.read_text().partition("Linker script and")[2]):
        sizes[_kind(section)] += int(size, 16)
    return Sizes(*(sizes[kind] for kind in Sizes._fields))


def _kind(section: str) -> str:
    if section.endswith("kiln_model"):
        return "model"
    if section.endswith("_scratch") and section.startswith(".bss.kiln_"):
        return "scratch"
    return "other_ram" if section.startswith((".bss", ".data")) else "code" * section.startswith((".text", ".rodata"))


def build(folder: Path, *arguments: str) -> dict[str, Any]:
    result = subprocess.run([*PTEKILN, "summary=summary.json", *arguments], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"the build failed:\n{result.stdout}{result.stderr}")
    return json.loads((folder / "summary.json").read_text())["builds"][0]


def tflite_micros_arenas(models: Path, folder: Path) -> dict[str, int]:
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target=mlia", _ARMS_IMAGES]
    subprocess.run(install, cwd=folder, check=True)
    (image,) = folder.glob("mlia/**/inference_runner-sse-300-*-tflm-ethos-U55-*/*.axf")
    (folder / "kit.toml").write_text((ROOT / "targets/corstone-300.toml").read_text() + _LOADED)
    flags = "--accelerator-config=ethos-u55-128 --config=Arm/vela.ini --system-config=Ethos_U55_High_End_Embedded"
    arenas = {}
    for name, stem in MLPERF.items():
        vela = [sys.executable, "-m", "ethosu.vela", models / f"{stem}.tflite", "--memory-mode=Shared_Sram"]
        subprocess.run([*vela, *flags.split(), "--output-dir=."], cwd=folder, check=True, capture_output=True)
        run = build(folder, f"elf={image}", "board=kit.toml", "check=0", "run=1", f"load={stem}_vela.tflite@0x90000000")
        (used,) = set(re.findall(r"size used: (\d+)", (folder / run["run"]["log"]).read_text()))
        arenas[name] = int(used)
    return arenas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mlperf", type=Path, metavar="FOLDER")
    models = parser.parse_args().mlperf
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arenas = tflite_micros_arenas(models.resolve(), folder) if models else {}
        print("| Model | Runtime | Code | Model | Scratch | Other RAM | TFLite Micro's arena | Instructions |")
        print("|---|---|---:|---:|---:|---:|---:|---:|")
        for title, variables in CASES.items():
            for runtime in ("direct", "lite"):
                built = build(
                    folder, *variables, f"runtime={runtime}", "library=net", "output=out", "run=1", "benchmark=1"
                )
                sizes = [f"{size:,}" for size in linked(folder / "out/libnet.a", folder / "out", folder)]
                arena = f"{arenas[title]:,}" if title in arenas and runtime == "direct" else ""
                cells = [title * (runtime == "direct"), runtime, *sizes, arena, f"{built['run']['benchmark']['min']:,}"]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

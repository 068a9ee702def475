"""Damage a good sample of each of our parsers, seeded. It must then be read, or be refused with a `KilnError`."""

import base64
import contextlib
import io
import json
import random
import re
import struct
import wave
import zlib

import numpy as np
from PIL import Image

from project import ROOT
from ptekiln.base.errors import KilnError
from ptekiln.cli import run_sh
from ptekiln.firmware.kernel_table import _read_definitions
from ptekiln.firmware.slot import read_slots
from ptekiln.hardware.board import read_board
from ptekiln.hardware.targets import NPUS
from ptekiln.hardware.vela_settings import arm_config_path, resolve_settings
from ptekiln.options.option import Setting
from ptekiln.options.sources import Typed, Written
from ptekiln.options.table import VARIABLES
from ptekiln.profiling.etdump_log import read_blocks, read_log
from ptekiln.profiling.pmu_trace import measured_cycles
from ptekiln.program import assemble, pte_writer
from ptekiln.results.budget import find_in_baseline
from ptekiln.results.result import Figures
from ptekiln.tensors.adjustments import Adjustments
from ptekiln.tensors.arrays import npy_bytes
from ptekiln.tensors.audio import fitted_sound, open_sound
from ptekiln.tensors.forms import Literal
from ptekiln.tensors.images import open_image
from ptekiln.tensors.label_files import SampleFiles, read_labels
from ptekiln.tensors.samples import read_calibration
from ptekiln.tensors.spec import TensorSpec
from ptekiln.tensors.table_samples import read_table_samples
from ptekiln.tensors.tables import Table
from ptekiln.tflite.importer import import_model, require_quantized
from ptekiln.tflite.reader import read_file
from ptekiln.tuning.configuration import read_configuration
from small_tflite import small_tflite

SPEC = TensorSpec("float32", (1, 4), (0, 1))
SUMMARY = (ROOT / "tests/released/summary-1.json").read_bytes()
ODD = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"'\\,;:=#.-+@/[]{}()%$x\xff\xe9"),
    *(text.encode() for text in ("\ufeff", "\u2028", "²", "٣", "ß", "İ", "\\ud800", "\\u0000")),
    *b"0 -1 1e999 nan inf true null [] {} 0x 4294967296 99999999999999999999999".split(),
    *(piece * 5000 for piece in (b"9", b"[", b"(", b"a", b"a.", b"1x", b" ", b'{"a":', b"/*")),
    *(b"0x" + b"f" * 3900, b"9" * 400, b"[" * 200 + b"]" * 200, b"1x" * 100, b"\xff" * 4, b"\0" * 4),
]
_WORD = re.compile(rb'"[^"\n]*"|[\w.]+')


def damaged(sample, chance):
    data = sample
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 4, 30])
        words = [word.span() for word in _WORD.finditer(data[:20_000])]
        if words and chance.random() < 0.5:
            start, end = chance.choice(words)
        other = chance.randrange(len(data) + 1)
        same_length = chance.randbytes(end - start)
        new = chance.choice([*chance.choices(ODD, k=4), same_length, same_length, b"", data[other : other + 20]])
        data = data[:start] if chance.random() < 0.05 else data[:start] + new + data[end:]
    return data


def count_refusals(path, sample, read, seeds):
    """Any other exception fails the test, and leaves its input at `path`."""
    path.write_bytes(sample)
    read(path)
    refused = 0
    for seed in seeds:
        path.write_bytes(damaged(sample, random.Random(seed)))
        try:
            read(path)
        except KilnError as error:
            assert max(map(len, str(error).split("\n"))) <= 2000, f"seed {seed}"
            refused += 1
    return refused


def _saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def _sound(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(range(8)))


def _log():
    block = struct.pack("<IiIIIII", 1, -1, 4, 0, 0, 0, 0) + b"abcd"
    end = f"etdump 0 end {len(block)} {zlib.adler32(block):08x};"
    return f"etdump 0 @0 {base64.b64encode(block).decode()};\n{end}\netdump 1 done;\n".encode()


def _trace():
    events = [{"tid": "qread", "ts": 10 * word, "args": {"qread": word}} for word in range(4)]
    return json.dumps({"traceEvents": events}).encode()


def _read_trace(path):
    return measured_cycles(path, [{"schedule": [{"offsets": [4]}, {"offsets": [8]}], "stream_size": 12}], [0])


def _read_baseline(path):
    first = json.loads(SUMMARY)["builds"][0]
    return find_in_baseline(path, Figures(model=first["model"], target=first["target"]))


def _read_tensors(path):
    return read_calibration([[path]], [SPEC])


def _read_labels(path):
    return read_labels(path, SampleFiles(["a.png", "b.png", "c.png"], [0] * 3, [1] * 3, [], []))


def import_tflite(path):
    require_quantized(model := read_file(path), path.name)
    return assemble.measure(pte_writer.write(import_model(model, path.name).graph, {}), "helium")


def _word(path):
    """As a shell would hand it over."""
    return path.read_bytes().replace(b"\0", b"").decode(errors="surrogateescape").strip()


def _read_flags(path):
    with contextlib.suppress(KilnError):
        run_sh.export_script_variables(_word(path).split(), {})
    return run_sh.translate(_word(path).split(), ["--help"])


def _variable(name):
    def read(path):
        value = Setting(VARIABLES[name], Written(name, _word(path), Typed(path.parent))).value
        for item in value if isinstance(value, tuple) else ():
            if isinstance(item, Literal):
                np.broadcast_to(np.zeros((), item.dtype), (1, *item.shape))

    return read


def _without_comments(path):
    return re.sub(rb"(?m)^[#;].*\n", b"", path.read_bytes())


_ARRAY = np.ones((3, 4), np.float32)
_VALUES = {
    "input": "2x2xf32=1 2 3 4,3xi8=-1,x.npy",
    "outputs": "@a.npy,-,+b.bin",
    "dump": "a.bin@0x70000000:16,b.npy@out+4:1x4xf32",
    "precision": "head:a16w8,blocks.*:float",
    "sections": "cmsis,model=.qspi",
    "extra_build_flags": "-DET_ATOL=0.1 -D A:BOOL=ON -DET_ARM_BAREMETAL_METHOD_ALLOCATOR_POOL_SIZE=0x100",
    "etdump_values": "aten::conv*,NPU",
    "max_flash": "1,024 KiB",
    "max_latency": "2.5ms",
    "min_accuracy": "92.5%",
    "benchmark": "1,000",
    "timeout": "1.5",
    "pte_placement": "0x38000000",
    "remote": "localhost:3333",
    "target": "TOSA-1.0+INT",
    "weights": "hf:a/b",
    "cc": "ccache gcc",
    "prune": "30d",
    "reserve": "25%,scratch=64KiB",
}
# By a name for the sample's file: the sample, and its reader.
PARSERS = {
    "board.toml": (_without_comments(ROOT / "targets/corstone-300.toml"), lambda path: read_board(path, "b")),
    "chip.toml": (_without_comments(ROOT / "targets/alif-e7.toml"), lambda path: read_board(path, "b")),
    "vela.ini": (
        _without_comments(arm_config_path()),
        lambda path: resolve_settings(NPUS["ethos-u55-128"], path, path.name, None, None, ()),
    ),
    "configuration.json": ((ROOT / "tests/released/configuration-1.json").read_bytes(), read_configuration),
    "baseline.json": (SUMMARY, _read_baseline),
    "tensor.npy": (npy_bytes(_ARRAY), _read_tensors),
    "tensors.npz": (_saved(lambda file: np.savez(file, x=_ARRAY)), _read_tensors),
    "packed.npz": (_saved(lambda file: np.savez_compressed(file, x=_ARRAY)), _read_tensors),
    "samples.csv": (
        b"time,a,b,c,d,label\n0,1.5,2,3,4,yes\n1,5,6,7,8,no\n2,1,2,3,4,no\n",
        lambda path: read_table_samples(Table(path, path.name), SPEC, Adjustments()),
    ),
    "labels.csv": (b"file,label\na.png,0\nb.png,1\nc.png,1\n", _read_labels),
    "indexed.csv": (b"0,1,0\n1,0,1\n2,0,1\n", _read_labels),
    "labels.npy": (npy_bytes(np.array(["a", "b", "a"])), _read_labels),
    "sound.wav": (_saved(_sound), lambda path: fitted_sound(open_sound(path, "s"), SPEC, "s", Adjustments())),
    "image.png": (_saved(lambda file: Image.new("RGBA", (4, 4)).save(file, "PNG")), open_image),
    "image.tif": (_saved(lambda file: Image.new("RGB", (4, 4)).save(file, "TIFF")), open_image),
    "net.tflite": (small_tflite(), import_tflite),
    "board.log": (_log(), lambda path: read_blocks(read_log(path), path.name)),
    "pmu.json": (_trace(), _read_trace),
    "kernel.c": (b'/* a */ KILN_OPERATOR(f, "aten::erf.out") {} // b', lambda path: _read_definitions([path])),
    "shipped.bin": (b"\0" + (ROOT / "tests/released/slot-1.txt").read_bytes().strip() + b"\0", read_slots),
    "flags": (b"--model_name=add --target ethos-u55-64 --no_quantize", _read_flags),
    **{name: (value.encode(), _variable(name)) for name, value in _VALUES.items()},
}

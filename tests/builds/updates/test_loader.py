"""`NAME_load` under AddressSanitizer and UndefinedBehaviorSanitizer, and the same question asked of the build."""

import os
import random
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from fuzzing import damaged
from project import ROOT, TWO_LAYER_CNN, Project

OK, NOT_INITIALIZED, DAMAGED, UNFIT = 0, -1, -8, -9
FIELDS = {"format": 8, "size": 12, "program_at": 16, "npu": 20, "ports": 24, "interface": 28, "arena": 32}
FIELDS |= {"scratch": 36, "fast_scratch": 40}
SLOT = ["pte_placement=0x70100000"]
ON_THE_CPU = ["delegate=0", "quantize=0"]
COUNTER = """
    import torch

    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full((4,), {start}))

        def forward(self, step):
            self.total.add_(step)
            return {result}

    ModelUnderTest, ModelInputs = Counter(), (torch.ones({inputs}),)
"""


class Device:
    def __init__(self, project, model, *variables):
        self.project, self.name = project, Path(model).stem
        project.build(f"model={model}", "sources=net", f"output={self.name}", *SLOT, *variables)
        folder = project.folder / self.name
        self.image = (folder / "net.update").read_bytes()
        flags = "-std=gnu99 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
        linking = "-ffunction-sections -Wl,--gc-sections -lm -o device"
        sources = [Path(__file__).with_name("loader.c"), *folder.glob("*.c")]
        subprocess.run(["cc", *flags.split(), "-I.", *sources, *linking.split()], cwd=folder, check=True)
        self.file = folder / "device"

    def offered(self, *images):
        """For each image: the status, the error and the output. Before them come a load and an init with no image."""
        stdin = b"".join(struct.pack("<I", len(image)) + image for image in images)
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        result = subprocess.run([self.file], input=stdin, capture_output=True, env=environment, timeout=300)
        assert result.returncode == 0, result.stderr.decode()
        lines = [line.split("|") for line in result.stdout.decode().splitlines()]
        assert len(lines) == len(images) + 2
        return [(int(status), error, output) for status, error, output in lines]


def sealed(image, **fields):
    """With checksums that match, as docs/updates.md gives them."""
    data = bytearray(image.ljust(64, b"\0"))
    for name, value in ({"size": len(data)} | fields).items():
        struct.pack_into("<I", data, FIELDS[name], value)
    struct.pack_into("<I", data, 56, zlib.crc32(data[64:]))
    struct.pack_into("<I", data, 60, zlib.crc32(data[:60]))
    return bytes(data)


def write_counter(project, name, start=10.0, result="self.total * 2", inputs=4):
    project.write(f"{name}.py", COUNTER.format(start=start, result=result, inputs=inputs))
    return f"{name}.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("updates"))


@pytest.fixture(scope="module")
def counter(project):
    more = ["reserve=arena=256,image=3000", "select_ops_list=aten::sub.out"]
    return Device(project, write_counter(project, "counter"), *ON_THE_CPU, *more)


@pytest.fixture(scope="module")
def cnn(project):
    project.write("cnn.py", TWO_LAYER_CNN)
    return Device(project, "cnn.py", "io=int8")


def test_the_library_holds_no_model(project, cnn):
    result = project.build("model=cnn.py", "io=int8", "library=net", *SLOT)
    program = result.artifact("pte").read_bytes()
    assert result.artifact("update").read_bytes() == cnn.image == sealed(cnn.image) and cnn.image.endswith(program)
    assert b"COP1" in program and b"COP1" not in result.artifact("library").read_bytes()


def test_with_erased_flash_it_waits_for_its_first_model(counter):
    assert counter.offered(counter.image) == [
        (NOT_INITIALIZED, "the model has no scratch: initialize it first", "failed"),
        (DAMAGED, "there is no update image at this address", "failed"),
        (OK, "", "22"),
    ]


def test_after_each_refusal_the_model_goes_on_with_its_state(counter):
    image = counter.image
    refusals = [
        (image[:-1] + bytes([image[-1] ^ 1]), DAMAGED, "the image is damaged"),
        (image[:30] + b"\1\2\3" + image[33:], DAMAGED, "the image is damaged"),
        (image[:-1], DAMAGED, "the image is cut short"),
        (image[:63], DAMAGED, "the image is cut short"),
        (image[96:], DAMAGED, "there is no update image at this address"),
        (sealed(image[:200]), DAMAGED, "the image is damaged"),
        (sealed(image, format=2), UNFIT, "the image has a newer format"),
        (sealed(image, npu=1), UNFIT, "the model is for another NPU"),
        (sealed(image, ports=7), UNFIT, "the model is for another memory mode"),
        (sealed(image, interface=1), UNFIT, "the model has other inputs or outputs"),
        (sealed(image, arena=257), UNFIT, "the model needs a larger arena"),
        (sealed(image, scratch=16), UNFIT, "the model needs a larger scratch"),
        (sealed(image, fast_scratch=16), UNFIT, "the model needs a larger fast scratch"),
    ]
    expected = [(status, error, str(24 + 2 * number)) for number, (_, status, error) in enumerate(refusals)]
    assert counter.offered(image, *(refused for refused, *_ in refusals))[3:] == expected


def test_an_image_of_format_1_loads(counter):
    assert counter.offered((ROOT / "tests/released/counter-1.update").read_bytes())[-1] == (OK, "", "22")


@pytest.mark.parametrize(
    ("model", "variables", "device_says", "build_says"),
    [
        ({"start": 50.0, "result": "self.total - step"}, [], (OK, "", "50"), "fits net in counter/device"),
        ({"result": "self.total.abs()"}, [], (UNFIT, "kernel that is not linked"), "no kernel for aten::abs.out"),
        ({"inputs": 1}, [], (UNFIT, "other inputs"), "input 0 is float32[1], and the firmware's is float32[4]"),
        ({"result": "self.total.repeat(99)[:4]"}, [], (UNFIT, "larger arena"), "and the firmware has 256 B ("),
        ({}, ["target=ethos-u55-256"], (UNFIT, "another NPU"), "is for ethos-u55-256, and the firmware for"),
    ],
)
def test_the_build_and_the_device_agree_on_what_fits(project, counter, model, variables, device_says, build_says):
    variables = [f"model={write_counter(project, 'later', **model)}", *ON_THE_CPU, *variables]
    image = project.build(*variables, "sources=net", *SLOT).artifact("update").read_bytes()
    status, error, output = counter.offered(counter.image, image)[-1]
    assert status == device_says[0] and device_says[1] in error and output == (device_says[2:] or ["24"])[0]
    asked = (project.refuse if status else project.build)(*variables, "fits=counter/device")
    assert build_says in asked.output and (status or asked.artifact("update").read_bytes() == image)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (["fits=counter.py"], "counter.py takes no updates"),
        (["sources=net", *SLOT, "reserve=arena=16"], "arena=16 is less than the"),
        (["sources=net", "pte_placement=0x170100000"], "beyond a Cortex-M's 4 GiB"),
    ],
)
def test_refusals(project, counter, variables, message):
    assert message in project.refuse("model=counter.py", *ON_THE_CPU, *variables).output


def test_an_sconstruct_asks_whether_a_model_fits_its_own_library(tmp_path):
    project = Project(tmp_path)
    script = f"""
        import ptekiln
        env = Environment(tools=[ptekiln.generate])
        model = env.Model("{write_counter(project, "counter")}", cache=ARGUMENTS["cache"])
        shipped = env.ModelLibrary(env.Pte(model, delegate=False, quantize=False), pte_placement=0x70100000)
        env.Output(env.Pte(model, delegate=False, quantize=False, fits=shipped.library), output="out")
    """
    project.write("SConstruct", script)
    assert "fits counter in " in project.build().output and len(list(tmp_path.glob("out/*.update"))) == 1


@pytest.mark.parametrize("name", ["counter", "cnn"])
def test_damaged_images(request, name):
    """Those whose checksums are made to match get as far as lite, and may run."""
    device = request.getfixturevalue(name)
    images = [damaged(device.image, random.Random(seed)) for seed in range(3000)]
    _, first, *verdicts = device.offered(device.image, *images)[1:]
    assert first[0] == OK and all(output != "failed" for *_, output in verdicts)
    assert [status == OK for status, *_ in verdicts] == [image.startswith(device.image) for image in images]

    chance = random.Random(0)
    images += [overwritten(device.image, chance) for _ in range(6000)]
    statuses = [status for status, *_ in device.offered(*map(sealed, images))]
    assert min(map(statuses.count, (OK, DAMAGED, UNFIT))) > 20


def overwritten(image, chance):
    """In one word, so that all else keeps its place."""
    at, (old,) = (at := 4 * chance.randrange(len(image) // 4)), struct.unpack_from("<I", image, at)
    new = chance.choice([0, 1, old + 1, old - 1, old + 4, old * 2, 2**30, 2**31, 2**32 - 1, chance.getrandbits(32)])
    return image[:at] + struct.pack("<I", new % 2**32) + image[at + 4 :]

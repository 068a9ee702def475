"""Each kind of firmware tree, from the installed wheel: build, run, edit the model, and see what is built again."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from installed import call, install, wheel
from project import ENVIRONMENT, ROOT

EDIT = "ModelUnderTest[4].bias.data[0] += 0.25\n"
READS = """
import os
steps = [os.path.exists("flag"), open("lr=0.1/best").read(), open("lr=0.1/edited").read(), os.getenv("KWS_STEP", 0)]
ModelUnderTest[4].bias.data[0] += 0.25 * sum(map(int, steps))
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folders = [install(tmp_path_factory.mktemp("installed"), wheel), os.environ["PATH"], Path(sys.executable).parent]
    variables = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    return variables | {"PATH": os.pathsep.join(map(str, folders))}


@pytest.fixture(scope="module")
def scores(tmp_path_factory, environment):
    """From our own runner, whose verdict compares them with the TOSA reference model."""
    folder = tmp_path_factory.mktemp("scores")
    call("ptekiln", f"model={ROOT}/examples/make/kws.py", "run=1", "outputs=@scores.npy", cwd=folder, env=environment)
    return np.load(folder / "scores.npy")[0]


class Tree:
    def __init__(self, example, folder, environment):
        ignored = shutil.ignore_patterns("build", "out", "kws", "app.*", ".sconsign*")
        self.folder = shutil.copytree(ROOT / "examples" / example, folder / "my trée", ignore=ignored)
        self.environment = dict(environment)

    def __call__(self, command):
        return call(*command.split(), cwd=self.folder, env=self.environment)

    def rebuilt_by(self, command):
        """The names of the objects, archives and images that were written again, and the command's output."""

        def dates():
            paths = (path for path in self.folder.rglob("*") if path.suffix in (".o", ".obj", ".a", ".elf"))
            return {path: path.stat().st_mtime_ns for path in paths}

        before = dates()
        output = self(command)
        return {path.name for path, date in dates().items() if before.get(path) != date}, output

    def rebuilt_after_an_edit(self, model, command, edit=EDIT):
        with (self.folder / model).open("a") as file:
            file.write(edit)
        return self.rebuilt_by(command)


def follow_what_dates_cannot_tell(tree, command, scores, changes):
    """Each change adds a quarter to the first score."""
    (folder := tree.folder / "lr=0.1").mkdir()
    for name, text in {"older": "1", "best": "0", "edited": "0"}.items():
        (folder / name).write_text(text)
        os.utime(folder / name, (10**9, 10**9))
    actions = {
        "a new file": (tree.folder / "flag").touch,
        "an older file": lambda: (folder / "older").replace(folder / "best"),
        "a path with =": lambda: (folder / "edited").write_text("1"),
        "a variable": lambda: tree.environment.update(KWS_STEP="1"),
    }
    assert not tree.rebuilt_after_an_edit("kws.py", command, READS)[0]
    for number, change in enumerate(changes, 2):
        actions[change]()
        assert_scores(tree(command), scores, edited=number)
    assert not tree.rebuilt_by(command)[0]


def assert_scores(output, scores, *, edited=False):
    printed = np.array(re.findall(r"score \d: (-?\d+) millionths", output), float) / 1e6
    np.testing.assert_allclose(printed, scores + np.array([0.25 * edited, 0, 0, 0]), atol=0.01 if edited else 2e-6)


def stages(output):
    return re.findall(r"^([A-Z]{3,}) +(\w+)", output, re.MULTILINE)


def test_scons(tmp_path, environment, scores):
    tree, scons = Tree("scons", tmp_path, environment), "python -m SCons -Q -j8"
    output = tree(f"{scons} debug=0 run")
    assert_scores(output, scores)
    assert "2 simulated ethos-u55-128 invocations" in output and "warning" not in output
    own_flags = next(line for line in output.splitlines() if line.endswith("main.c")).partition(" -I")[0]
    assert own_flags.endswith("-mfloat-abi=hard --specs=nano.specs -Wall -Wextra -Wconversion -Werror -O2")
    symbols = tree("arm-none-eabi-nm build/src/app.elf").split()
    assert symbols.count("kiln_model_run") == 1 and not {"kws_scratch", "voice_scratch"} & set(symbols)
    tree(f"{scons} -q")

    rebuilt, output = tree.rebuilt_after_an_edit("models/kws.py", f"{scons} run")
    assert rebuilt == {"libkws.a", "app.elf"} and {subject for _, subject in stages(output)} == {"kws", "app"}
    assert_scores(output, scores, edited=True)


def test_cmake(tmp_path, environment, scores, generator="Ninja", changes=("a variable",)):
    tree = Tree("cmake", tmp_path, environment | {"CMAKE_GENERATOR": generator})
    (tree.folder / "kws.pte").write_text("a stray file, first on the include path")
    # The first set-up does not install the C++ library's headers.
    toolchain = tree.folder / "toolchain.cmake"
    toolchain.write_text(toolchain.read_text().replace("-fno-rtti", "-fno-rtti -nostdinc++"))
    tree("cmake -B build --toolchain toolchain.cmake -DCMAKE_INCLUDE_CURRENT_DIR=ON")
    assert_scores(tree("cmake --build build --target run"), scores)
    assert not re.search("Compiling|Building|Linking", tree("cmake --build build"))

    rebuilt, output = tree.rebuilt_after_an_edit("kws.py", "cmake --build build --target run")
    # With io=int8, the header has the outputs' scale.
    assert {"kws_pte.c.obj", "libkws.a", "app.elf"} <= rebuilt
    assert rebuilt <= {"kws_pte.c.obj", "kws.c.obj", "kws_scratch.c.obj", "main.cpp.obj", "libkws.a", "app.elf"}
    assert_scores(output, scores, edited=True)
    follow_what_dates_cannot_tell(tree, "cmake --build build --target run", scores, changes)


def test_make(tmp_path, environment, scores, changes=("an older file",)):
    tree = Tree("make", tmp_path, environment)
    with (tree.folder / "Makefile").open("a") as file:
        file.write("CFLAGS += -DVERSION='\"1.0 beta\"'\n")
    assert_scores(tree("make -j8 run"), scores)
    rebuilt, output = tree.rebuilt_by("make")
    assert not rebuilt and not stages(output)

    rebuilt, output = tree.rebuilt_after_an_edit("kws.py", "make run")
    assert rebuilt == {"libkws.a", "app.elf"} and ("FIRMWARE", "runtime") not in stages(output)
    assert_scores(output, scores, edited=True)
    (tree.folder / "build/ptekiln/libkws.a").unlink()
    assert stages(tree("make")) == [("OUTPUT", "kws")]
    follow_what_dates_cannot_tell(tree, "make run", scores, changes)


def test_a_folder_of_sources(tmp_path, environment, scores):
    tree = Tree("sources", tmp_path, environment)
    generate, run = re.findall(r"^# +(ptekiln .*)", (tree.folder / "build.sh").read_text(), re.MULTILINE)
    tree(generate)
    tree("./build.sh")
    assert_scores(tree(run), scores)
    dates = {path.name: path.stat().st_mtime_ns for path in (tree.folder / "kws").glob("*.[ch]")}
    assert not any("incbin" in (tree.folder / "kws" / name).read_text() for name in dates)

    tree.rebuilt_after_an_edit("kws.py", generate)
    assert [name for name in dates if (tree.folder / "kws" / name).stat().st_mtime_ns != dates[name]] == ["kws_pte.c"]
    tree("./build.sh")
    assert_scores(tree(run), scores, edited=True)
    tree(generate.replace("driver=1", "driver=0"))
    assert {name for name in dates if not (tree.folder / "kws" / name).exists()} == {
        "ethosu_driver.h",
        "kiln_ethosu_driver.c",
    }


ZEPHYR_CONFIG = """
set(CONFIG_PTEKILN y)
set(CONFIG_PTEKILN_MODEL kws.py)
set(CONFIG_PTEKILN_NAME spotter)
set(CONFIG_PTEKILN_OPTIONS memory_mode=Dedicated_Sram_256KB)
set(CONFIG_PTEKILN_ON_CORSTONE y)
set(CONFIG_ETHOS_U_NPU_NAME ethos-u85-256)
"""
ZEPHYR_APPLICATION = """
ptekiln_add_model(twin MODEL kws.py OPTIONS memory_mode=Dedicated_Sram_256KB)
target_link_libraries(app PRIVATE twin)

add_executable(zephyr.elf startup.c)
target_link_libraries(zephyr.elf PRIVATE app ethosu_core_driver ptekiln::runtime ptekiln::driver)
target_link_options(zephyr.elf PRIVATE "-T${PROJECT_SOURCE_DIR}/link.ld" LINKER:--gc-sections)
target_link_options(zephyr.elf PRIVATE -mcpu=cortex-m55 -mfloat-abi=hard)
"""


def test_the_zephyr_module_among_stand_ins(tmp_path, environment, scores):
    """A model from Kconfig and one from the application, in a mode that Arm's driver does not route by itself."""
    tree = Tree("cmake", tmp_path, environment)
    shutil.copytree(Path(__file__).parent / "zephyr_stand_in", tree.folder, dirs_exist_ok=True)
    (tree.folder / "config.cmake").write_text(ZEPHYR_CONFIG)
    (tree.folder / "app.cmake").write_text(ZEPHYR_APPLICATION)
    module = Path(tree("ptekiln --cmake-dir").strip()).parent
    configure = ["cmake", "-G", "Ninja", "-B", "build", "--toolchain", "toolchain.cmake", f"-DMODULE={module}"]
    call(*configure, "-DDRIVER_FAMILY=u85", "-DCMAKE_C_FLAGS=", cwd=tree.folder, env=environment)  # the CPU is Zephyr's
    tree("cmake --build build")

    output = tree("ptekiln elf=build/zephyr.elf run=1")
    assert_scores(output, scores)
    assert "2 simulated ethos-u85-256 invocations" in output
    assert re.findall(r"route (\d)", output) == ["2", "3", "2", "1"]  # Arm's own values for Dedicated_Sram, on a U65


def test_an_update_in_the_field(tmp_path, environment):
    shutil.copytree(ROOT / "examples/scons/src", tmp_path / "scons/src")
    output = Tree("update", tmp_path, environment)("./demo.sh")
    assert re.findall(r"(?m)^  ((?:the bearing|update \w+\b).*)", output) == [
        "the bearing is sound",
        "update refused: the image is damaged",
        "the bearing is sound",
        "update taken",
        "the bearing is worn",
    ]
    assert "fits bearing in out/app.elf" in output and "warning" not in output

"""Mistakes are refused before anything is built, with the way out."""

import pytest

from project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    for name in ("notes.txt", "empty/.keep"):
        project.write(name, "")
    return project


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tagret=ethos-u55-128", "unknown variable 'tagret'; did you mean 'target'?"),
        ("Model=add", "did you mean 'model'?"),
        ("target=ethos-u55-129", "did you mean 'ethos-u55-128'?"),
        ("model=qad", "did you mean 'qadd'?"),
        ("model=resnet9", "did you mean 'resnet8'?"),
        ("model=net.tflite", "is a TensorFlow Lite model"),
        ("model=add model_input=2xf32=1,2,3", "has 3 values, and its shape takes 2"),
        ("model=,", "must each name at least one"),
        ("model=absent.py", "there is no file absent.py"),
        ("model=notes.txt", "it takes a file ending in .py"),
        ("etdump=2", "etdump cannot be '2'"),
        ("run=maybe", "run cannot be 'maybe'"),
        ("target=TOSA-1.0+FP quantize=int8", "TOSA-1.0+FP cannot take quantize=int8"),
        ("io=int4", "did you mean 'int8'?"),
        ("skip_repairs=fused_rel", "did you mean 'fused_relu'?"),
        ("runtime=executorch", "needs executorch_prefix on corstone-300"),
        ("runtime=executorch executorch_prefix=empty", "empty has no package in lib/cmake/ExecuTorch"),
        ("executorch_prefix=empty", "only for runtime=executorch"),
        ("pte_placement=38000000", "0x and 1 to 16 hex digits"),
        ("pte_placement=0x00000000038000000", "0x and 1 to 16 hex digits"),
        ("pte_placement=0x38000008", "not aligned to 16 bytes"),
        ("pte_placement=0x50000000", "out of the NPU's reach"),
        ("pte_placement=0xFFFFFFFF00000000", "out of the NPU's reach"),
        ("pte_placement=0x30001000", "would overlap the data and stack in dtcm"),
        ("pte_placement=0x31000000", "would overlap the scratch in sram"),
        ("target=ethos-u65-256 system_config=Ethos_U55_High_End_Embedded", "is for the Ethos-U55, not ethos-u65-256"),
        ("extra_build_flags=-O3", "write each as -DNAME=VALUE"),
        ("extra_build_flags=-DMEMORY_MODE=Sram_Only", "use memory_mode="),
        ("run=1 target=ethos-u85-256 board=corstone-320", "corstone-320 cannot be run on QEMU"),
        ("--modle_name=add", "unknown flag '--modle_name'; did you mean '--model_name'?"),
        ("--target", "--target needs a value"),
        ("--bundleio=0", "--bundleio takes no value"),
        ("--aot_arm_compiler_flags=--evaluate", "--evaluate is not supported"),
        ("model=add run=1 expected_output=,", "expected_output names no tensor"),
        ("benchmark=-1", "give a whole number from 0 to 100,000"),
        ("model=add expected_output=2xf32=1", "add run=1"),
        ("model=add run=1 expected_output=2xf32=1 atol=-1", "atol cannot be '-1'"),
        ("model=add run=1 remote=3333", "write it as HOST:PORT"),
        ("model=add library=2fast", "a model library cannot be called '2fast'"),
        ("model=add sources=math", "which C or the runtime uses"),
        ("library=kws", "give one model"),
        ("model=add library=kws sections=cmis", "did you mean 'cmsis'?"),
        ("model=add library=kws cc=no-such-gcc", "there is no compiler 'no-such-gcc'"),
        ("elf=notes.txt model=add", "elf= is linked already, so it cannot take model"),
        ("model=add max_flash=1Mbit", "a size such as 512KiB"),
        ("model=add baseline=summary.json", "summary would overwrite the baseline"),
        ("model=add report=maybe", "name a .html file"),
        ("timeout=0", "timeout cannot be '0'"),
        ("timeout=nan", "timeout cannot be 'nan'"),
        ("weights=hf:resnet", "write it as hf:OWNER/NAME"),
        ("weights=absent.pt", "there is no file absent.pt"),
        ("calibration=empty", "holds no tensor file"),
        ("run=1 input=absent.npy", "there is no file absent.npy"),
        ("run=1 model=add outputs=scores.npy", "outputs cannot take 'scores.npy'"),
        ("run=1 model=qadd2 outputs=@a.npy,@a.npy", "writes a.npy twice"),
        ("run=1 outputs=@a.npy", "each of the 6 runs would overwrite"),
        ("vela_flags=--memory=Sram_Only", "vela_flags cannot hold --memory"),
        ("memory_mode=Shared_Ram", "did you mean 'Shared_Sram'?"),
        ("board=corston-300", "did you mean 'corstone-300'?"),
        ("build_type=Relase", "did you mean 'Release'?"),
        ("launcher=no-such-cache", "there is no program 'no-such-cache'"),
        ("depends=absent.txt", "there is no file absent.txt"),
        ("cache=notes.txt", "a file is in the way"),
        ("worker=sometimes", "worker cannot be 'sometimes'"),
        ("watch=1 model=qad", "did you mean 'qadd'?"),
        ("build_dir=notes.txt/build", "a file is in the way"),
        ("build_dir=a;b", "CMake cannot build in"),
        ("summary=empty", "which is a folder"),
    ],
)
def test_refusals(project, arguments, message):
    output = project.refuse(*arguments.split()).output
    assert output.startswith("error: ") and message in output
    assert not (project.folder / "build").exists()


def test_a_missing_compiler_says_what_to_install(project):
    project.environment["PATH"] = ""
    assert "apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi" in project.refuse("model=add").output


def test_help_lists_the_variables_with_defaults(project):
    assert "(default: ethos-u55-128)" in project.build("-h").output


def test_a_dry_run_lists_the_stages_and_writes_nothing(project):
    output = project.build("-n", "model=ADD", "target=Ethos-U55-64", "run=Yes", "check=off").output
    labels = ["CAPTURE", "LOWER", "VELA", "PTE", "EMBED", "CODEGEN", "FIRMWARE", "FIRMWARE", "RUN"]
    assert [line.split()[0] for line in output.splitlines()] == labels
    assert not (project.folder / "build").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('env.Model("add", wieghts="seeded")', "did you mean 'weights'?"),
        ("env.Model()", "missing a required argument: 'model'"),
        ('env.Pte("add")', "Pte() takes what Model() returns, not a str"),
        ('env.Firmware(env.Pte(env.Model("add")), board="corstone-3000")', "did you mean 'corstone-300'?"),
    ],
)
def test_the_dsl_checks_its_keywords_at_the_call(project, call, message):
    project.write("SConstruct", f"import ptekiln\nenv = Environment(tools=[ptekiln.generate])\n{call}\n")
    output = project.refuse().output
    assert message in output and "SConstruct:3: " in output


def test_declaring_imports_nothing_heavy(project):
    sconstruct = """
        import sys
        import ptekiln

        env = Environment(tools=[ptekiln.generate])
        env.Run(env.Firmware(env.Pte(env.Model("mv2"))))
        print("heavy:", [name for name in ("torch", "numpy", "flatbuffers", "jinja2") if name in sys.modules])
    """
    project.write("SConstruct", sconstruct)
    assert "heavy: []" in project.build("-n").output

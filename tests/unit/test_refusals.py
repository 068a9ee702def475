"""Mistakes are refused before anything is built, with the way out."""

import pytest

from in_process import refusal
from project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    for name in ("notes.txt", "empty/.keep", "net.py", "x.npy"):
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
        ("model=net.keras", "convert it to an int8 .tflite"),
        ("model=add model_input=2xf32=1,2,3", "has 3 values, and its shape takes 2"),
        (f"model=add model_input={'1x' * 33}f32=1", "a literal has 33 axes, and the limit is 32"),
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
        ("target=ethos-u55-128 board=himax-we2", "himax-we2 has an ethos-u55-64, not an ethos-u55-128"),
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
        ("elf=notes.txt compare=x.npy@output", "compare needs a run"),
        ("model=add run=1 compare=x.npy@output", "compare is for an image of your own"),
        ("elf=notes.txt target=ethos-u55-128,vgf", "unknown target 'vgf'"),
        ("model=add min_snr=20dB", "min_snr is measured on a data set, and there is none"),
        ("model=add max_accuracy_drop=0", "max_accuracy_drop is measured on a data set"),
        ("model=add dataset=f32=1 min_accuracy=0.9", "give a percentage"),
        ("model=add dataset=f32=1 min_accuracy=120%", "at most 100%"),
        ("model=add tune=accuracy", "add dataset="),
        ("model=add tune=accuracy dataset=f32=1 run=1", "a search for accuracy ends at a configuration"),
        ("model=add max_flash=1Mbit", "a size such as 512KiB"),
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
        ("vela_flags=--debug-force-legacy-core", "vela_flags cannot hold --debug-force-legacy-core"),
        ("memory_mode=Shared_Ram", "did you mean 'Shared_Sram'?"),
        ("board=corston-300", "did you mean 'corstone-300'?"),
        ("build_type=Relase", "did you mean 'Release'?"),
        ("launcher=no-such-cache", "there is no program 'no-such-cache'"),
        ("cache=notes.txt", "a file is in the way"),
        ("worker=sometimes", "worker cannot be 'sometimes'"),
        ("watch=1 model=qad", "did you mean 'qadd'?"),
        ("build_dir=notes.txt/build", "a file is in the way"),
        ("build_dir=a;b", "CMake cannot build in"),
        ("prune=30", "give an age such as 30d or 12h, a size such as 2GiB, or all"),
        ("prune=all model=add", "so they cannot take summary, model"),
        ("summary=empty", "which is a folder"),
    ],
)
def test_refusals(project, arguments, message):
    output = refusal(project.folder, *arguments.split())
    assert output.startswith("error: ") and message in output
    assert not (project.folder / "build").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune=srma"], "did you mean 'sram'?"),
        (["tune=sram", "vary=layuot"], "did you mean 'layout'?"),
        (["tune=sram", "max_sram=lots"], "give a size such as 512KiB"),
        (["tune=sram", "max_latency=20"], "a time with its unit"),
        (["tune=sram", "check=0"], "only what passes CHECK"),
        (["tune=sram", "target=TOSA-1.0+INT"], "choose an Ethos-U target"),
        (["tune=sram", "vela_flags=--opt Size"], "tune chooses --opt itself"),
        (["tune=sram", "vary=io", "run=1"], "cannot take run="),
        (["tune=sram", "vary=io", "benchmark=2"], "give run=0 here"),
        (["max_latency=1ms"], "add tune=cycles or tune=sram"),
    ],
)
def test_a_search(tmp_path, arguments, message):
    assert message in refusal(tmp_path, "model=add", *arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["configs=nowhere"], "there is no folder nowhere"),
        (["configs=."], "holds no .json file"),
        (["configs=.", "model=add"], "cannot take model="),
        (["configs=.", "executor=host"], "for the host, build with model="),
        (["configs=.", "target=ethos-u55-32,ethos-u55-64"], "give one target"),
    ],
)
def test_configurations(tmp_path, arguments, message):
    assert message in refusal(tmp_path, *arguments)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["etdump_buffer=lots"], "etdump_buffer cannot be 'lots'"),
        (["etdump_buffer=257MiB"], "up to 256 MiB"),
        (['etdump_values=a"b'], "etdump_values cannot take"),
        (["etdump=0", "etdump_values=1"], "add etdump=1"),
        (["etdump_log=none.log"], "none.log"),
        (["pmu_trace=x.npy", "target=ethos-u55-64,ethos-u55-128"], "can describe one build"),
    ],
)
def test_profiling(project, given, message):
    assert message in refusal(project.folder, "model=net.py", *given)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model_explorer", "--visualize_tosa", "--visualize_pte"], "exclude each other"),
        (["--visualize_tosa", "--perf_overlay"], "perf_overlay needs model_explorer"),
        (["model_explorer=1", "watch=1"], "both go on until Ctrl-C"),
        (["model_explorer=maybe"], "model_explorer cannot be 'maybe'"),
    ],
)
def test_the_explorer(tmp_path, arguments, message):
    assert message in refusal(tmp_path, "model=add", *arguments)


@pytest.mark.parametrize("address", ["1", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:99999"])
def test_what_is_no_schedulers_address(tmp_path, address):
    assert f"scheduler cannot be '{address}'" in refusal(tmp_path, "-n", f"scheduler={address}")

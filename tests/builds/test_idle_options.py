"""An option that has no effect warns, and is not refused even if its value is wrong."""

import pytest

from project import Project


def warnings_in(result):
    return [line.removeprefix("warning: ") for line in result.output.splitlines() if line.startswith("warning: ")]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "library=k select_ops_list=a build_type=b toolchain=c extra_build_flags=d reserve=e",
            [
                "without our firmware, which run=1 or board= would link, select_ops_list, build_type, toolchain and "
                "extra_build_flags will not be used",
                "without an address in pte_placement=, reserve will not be used",
            ],
        ),
        (
            "quantize=0 calibration=2xf32=1 vela_flags=--optimise=Size",
            [
                "in a float build, calibration will not be used",
                "in a float build, vela_flags will not be used, unless the model computes in integers by itself",
            ],
        ),
        (
            "timeout=3 executor=gdb atol=x map=m max_growth=x cc=c driver=1",
            [
                "without run=1, timeout, executor and atol will not be used",
                "without elf=, map will not be used",
                "without baseline=, max_growth will not be used",
                "without library=, cc will not be used",
                "without library= or sources=, driver will not be used",
            ],
        ),
        (
            "target=TOSA-1.0+INT config=absent.ini board=absent.toml build_type=Debug",
            [
                "with no Ethos-U target, config will not be used",
                "for a target that runs on the host, board will not be used",
                "without run=1, build_type will not be used",
            ],
        ),
        (
            "library=k compile=0 cflags=-O2 delegate=0 vela_flags=--x",
            ["with compile=0, cflags will not be used", "with delegate=0, vela_flags will not be used"],
        ),
        (
            "board=host benchmark=5 run=0 delegate=0 skip_repairs=sliced_matmul",
            [
                "without run=1, benchmark will not be used",
                "where Vela compiles nothing, skip_repairs will not be used for its repairs",
            ],
        ),
        ("target=TOSA-1.0+INT,ethos-u55-32 memory_mode=Sram_Only toolchain=arm-none-eabi-gcc", []),
        ("library=k run=1 build_type=Debug calibration=2xf32=1 timeout=3 profile=1 etdump=0 report=1 output=out", []),
    ],
)
def test_on_the_command_line(tmp_path, arguments, expected):
    assert warnings_in(Project(tmp_path).build("-n", "model=add", *arguments.split())) == expected


def test_in_an_sconstruct_with_the_line(tmp_path):
    project = Project(tmp_path)
    sconstruct = """
        import ptekiln
        env = Environment(tools=[ptekiln.generate])
        in_float, both = env.Model("add", calibration="2xf32=1"), env.Model("qadd", calibration="2xf32=1")
        for model, quantize in [(in_float, 0), (both, 0), (both, "int8")]:
            env.Run(env.Firmware(env.Pte(model, quantize=quantize)), rtol=0.1 if quantize else None)
    """
    project.write("SConstruct", sconstruct)
    assert warnings_in(project.build("-n")) == [
        "SConstruct:3: in a float build, calibration will not be used",
        "SConstruct:5: without expected_output, rtol will not be used",
    ]


def test_in_a_configuration_with_the_file(tmp_path):
    project = Project(tmp_path)
    project.write("set/a.json", '{"model": "add", "quantize": 0, "calibration": "2xf32=1", "io": "float"}')
    assert warnings_in(project.build("-n", "configs=set", "io=int8")) == [
        "in this build, io will not be used",
        "set/a.json: in a float build, calibration will not be used",
    ]

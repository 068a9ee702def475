"""The choice among candidates, on real ones of which some are spoilt."""

import json
from dataclasses import replace

import pytest

from project import TWO_LAYER_CNN, Project
from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.hardware.board import builtin_board, read_board
from ptekiln.hardware.targets import ARM_CONFIG, NPUS
from ptekiln.hardware.vela_settings import arm_config_path, resolve_settings
from ptekiln.program import pte
from ptekiln.program.payload import Payload
from ptekiln.tuning.candidates import Fixed
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.space import Variant
from ptekiln.tuning.sram import SramUse
from ptekiln.tuning.trial import compile_candidate
from ptekiln.tuning.winner import choose_winner
from variables import parsed

TARGET = NPUS["ethos-u55-128"]


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("winner"))
    project.write("net.py", TWO_LAYER_CNN)
    project.write(
        "SConstruct",
        """
        import ptekiln
        env = Environment(tools=[ptekiln.generate])
        Default(env.Pte(env.Model("net.py")))
        """,
    )
    project.build()
    return next(project.folder.glob("build/lowered/*/*"))


def attempt(lowered, folder, *flags):
    outputs = {name: folder / name for name in ("products", "requirements", "trial")}
    compile_candidate(
        lowered=lowered / "lowered.pte",
        config=arm_config_path(),
        earlier=[],
        candidate=Fixed(folder.name, flags),
        target=TARGET.name,
        users_flags=(),
        target_flags=TARGET.vela_flags,
        skip_repairs=(),
        **outputs,
    )
    return list(outputs.values())


def spoil(trial):
    """It claims to be the fastest, and its outputs are read from the wrong place."""
    products, _, figures = trial
    members = files.read_archive(products)
    (packed,) = pte.read(members["model.pte"]).payloads
    payload = Payload.unpack(packed)
    (output,) = payload.outputs
    moved = replace(payload, outputs=(replace(output, offset=0 if output.offset else 16),)).pack()
    files.write_archive(products, members | {"model.pte": members["model.pte"].replace(packed, moved)})
    files.write_json(figures, files.read_json(figures) | {"cycles": 1})
    return trial


def choose(lowered, folder, trials):
    vela = resolve_settings(TARGET, arm_config_path(), ARM_CONFIG, None, None, ())
    variant = Variant(
        TARGET, (), SramUse.on(read_board(builtin_board("corstone-300"), "board"), vela, may_be_direct=True)
    )
    choose_winner(
        model="net",
        goal="cycles",
        limits=Limits(),
        variants=[variant],
        references=[lowered / "reference.npz"],
        trials=[trials],
        **{name: folder / name for name in ("program", "requirements", "tables", "checked", "result")},
    )
    return json.loads((folder / "result").read_text())


def test_one_that_fails_check_or_that_vela_refuses_is_passed_over(lowered, tmp_path):
    good = attempt(lowered, tmp_path / "good")
    wrong = spoil(attempt(lowered, tmp_path / "wrong", "--optimise=Size"))
    refused = attempt(lowered, tmp_path / "refused", "--optimise=Nothing")
    result = choose(lowered, tmp_path, [good, wrong, refused])
    verdicts = [(c["label"], c["chosen"], c["on_front"], c["problem"]) for c in result["candidates"]]
    assert verdicts == [("default", True, True, None), ("--optimise=Size", False, False, "fails CHECK")]
    assert "Vela could not compile" in result["refused"][0]["reason"]
    assert (tmp_path / "program").read_bytes() == files.read_archive(good[0])["model.pte"]


def test_no_program_is_left_if_all_fail_check(lowered, tmp_path):
    with pytest.raises(KilnError, match="disagree"):
        choose(lowered, tmp_path, [spoil(attempt(lowered, tmp_path / "wrong"))])
    assert not (tmp_path / "program").exists()


def test_velas_own_words_if_it_refuses_all(lowered, tmp_path):
    with pytest.raises(KilnError, match="unrecognized arguments: --nonsense"):
        choose(lowered, tmp_path, [attempt(lowered, tmp_path / "refused", "--nonsense")])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("512 KiB", "20ms", "1,000,000"), Limits(524_288, 0.02, 1_000_000)),
        (("1.5mb", " .5 S ", 7), Limits(1_572_864, 0.5, 7)),
        ((0, "250 \N{MICRO SIGN}s"), Limits(0, 0.00025)),
    ],
)
def test_limits_as_people_write_them(given, expected):
    assert Limits(*map(parsed, ("max_sram", "max_latency", "max_cycles"), given)) == expected


@pytest.mark.parametrize("size", ["-1", "1,5 MiB", "12 parsecs", "nan", "KiB"])
def test_limits_that_mean_nothing(size):
    with pytest.raises(KilnError, match="max_sram cannot be"):
        parsed("max_sram", size)

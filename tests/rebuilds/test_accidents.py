"""Whatever happens to a build, the next one gives a clean build's bytes."""

import contextlib
import os
import random
import resource
import signal

import pytest

from project import Project, wait_until

MODEL = """
    import torch
    from torch import nn

    from sizes import WIDTH

    ModelUnderTest = nn.Sequential(nn.Conv2d(3, WIDTH, 3), nn.ReLU()).eval()
    ModelInputs = (torch.randn(1, 3, 8, 8) * {spread},)
"""
CHOICES = {"width": [4, 5], "spread": [1, 3], "comment": ["", "# a note"], "target": ["ethos-u55-128", "ethos-u55-64"]}
START = {name: values[0] for name, values in CHOICES.items()}


def apply(project, state):
    """Returns the variables that build it."""
    for name, text in {
        "sizes.py": f"WIDTH = {state['width']}",
        "net.py": MODEL.format(**state) + f"    {state['comment']}",
    }.items():
        os.utime(project.write(name, text), (10**9, 10**9))  # so that no date gives a change away
    return "model=net.py", f"target={state['target']}"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    known = {}

    def products(state):
        key = state["width"], state["spread"], state["target"]
        if key not in known:
            project = Project(tmp_path_factory.mktemp("clean"))
            known[key] = project.build(*apply(project, state)).products()
        return known[key]

    return products


def interrupt(project, variables, ending, after_lines):
    with project.start(*variables) as build:
        for _ in range(after_lines):
            build.stdout.readline()
        with contextlib.suppress(Exception):
            build.wait(timeout=0.1)  # into the next stage
        build.send_signal(ending)


@pytest.mark.parametrize(("seed", "rounds"), [(0, 2), *(pytest.param(n, 5, marks=pytest.mark.slow) for n in range(10))])
def test_random_edits_reverts_and_kills(tmp_path, clean, seed, rounds):
    chance, project, history = random.Random(seed), Project(tmp_path), [START]
    project.build(*apply(project, START))
    for _ in range(rounds):
        for _ in range(chance.randint(1, 2)):
            name = chance.choice(list(CHOICES))
            (other,) = set(CHOICES[name]) - {history[-1][name]}
            history.append(history[-1] | {name: other})
            ending = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
            interrupt(project, apply(project, history[-1]), ending, after_lines=chance.randrange(8))
        if chance.random() < 0.5:
            history.append(chance.choice(history[:-1]))
        if chance.random() < 0.3:
            victim = chance.choice(sorted(path for path in (tmp_path / "build").rglob("*") if path.is_file()))
            victim.write_bytes(victim.read_bytes()[:10])
        assert project.build(*apply(project, history[-1])).products() == clean(history[-1]), history


def test_killed_after_an_edit_then_reverted(tmp_path, clean):
    project = Project(tmp_path)
    project.build(*apply(project, START))
    interrupt(project, apply(project, START | {"width": 5}), signal.SIGKILL, after_lines=6)
    assert project.build(*apply(project, START)).products() == clean(START)


def test_an_edit_while_a_stage_reads_the_file(tmp_path, clean):
    project = Project(tmp_path)
    variables = apply(project, START)
    slow = "import os, time\nopen('reading', 'w')\nwhile os.access('reading', os.F_OK): time.sleep(0.05)\nWIDTH = 5"
    project.write("sizes.py", slow)
    with project.start(*variables) as build:
        wait_until((tmp_path / "reading").exists)
        apply(project, START)
        (tmp_path / "reading").unlink()
        assert build.wait() == 0
    assert project.build(*variables).products() == clean(START)


@pytest.mark.slow
@pytest.mark.parametrize("limit", [2_000, 30_000])
def test_no_room_to_write(tmp_path, clean, limit):
    """A limit on the size of files stands in for a full disk, which only root could make."""
    project = Project(tmp_path)
    project.build(*apply(project, START))
    variables = apply(project, START | {"width": 5})

    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "failed" in project.refuse(*variables, "worker=0", preexec_fn=restrict).output
    assert project.build(*variables).products() == clean(START | {"width": 5})


def test_two_builds_in_one_folder_take_turns(tmp_path, clean):
    project = Project(tmp_path)
    variables = apply(project, START)
    with project.start(*variables) as one, project.start(*variables) as other:
        output = one.communicate()[0] + other.communicate()[0]
    assert (one.returncode, other.returncode) == (0, 0)
    assert output.count("waiting for the other build") == output.count("LOWER ") == 1
    result = project.build(*variables)
    assert result.stages == [] and result.products() == clean(START)

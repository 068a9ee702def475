"""The commands of docs/tutorial.md, in a shell, with the installed wheel."""

import functools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from installed import install, wheel
from project import ENVIRONMENT, ROOT, wait_until

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
# Figures differ between machines, and these do not.
CLAIMS = r"^  (?:faithful|accurate)  [A-Z]+|^error: [a-z ]+|error comes from \w+|picture shows a \d|^\w+\.[ah]$"
WAITING = "watching for changes"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    programs = install(tmp_path_factory.mktemp("installed"), wheel)
    (programs / "scons").write_text('#!/bin/sh\nexec python -m SCons "$@"')  # which pip would bring
    (programs / "scons").chmod(0o755)
    variables = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    return variables | {"PATH": os.pathsep.join(map(str, [programs, os.environ["PATH"], Path(sys.executable).parent]))}


def edit_while_watching(start, model, log):
    text = model.read_text()
    old, new = re.findall(r"^```diff\n-(.*)\n\+(.*)", TUTORIAL, re.MULTILINE)[0]
    with log.open("w") as output, start(stdout=output) as watcher:
        try:
            for builds, edit in enumerate([(old, new), (new, f"{new}  # probabilities"), None], 1):
                wait_until(lambda n=builds: log.read_text().count(WAITING) == n or watcher.poll() is not None)
                if edit:
                    model.write_text(model.read_text().replace(*edit))
        finally:
            watcher.send_signal(signal.SIGINT)
    model.write_text(text)
    _, after_the_edit, after_the_comment, _ = log.read_text().split(WAITING)
    assert re.search(r"change in digits on ethos-u55-128: .* cycles \+", after_the_edit)
    assert "CAPTURE" in after_the_comment and "VELA" not in after_the_comment


def test_each_command_ends_as_the_tutorial_shows(tmp_path, environment):
    (folder := tmp_path / "my projects é").mkdir()
    commands, assignments = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", TUTORIAL, re.MULTILINE), []
    assert len(commands) > 10
    for command, shown in commands:
        shell = ["sh", "-c", "\n".join([*assignments, f"exec {command}"])]
        start = functools.partial(subprocess.Popen, shell, cwd=folder, env=environment, stderr=subprocess.STDOUT)
        if re.match(r"[A-Z]+=", command):
            assignments.append(command)
        elif command.startswith("cd "):
            folder /= command.removeprefix("cd ")
        elif WAITING in shown:
            edit_while_watching(start, folder / "digits.py", tmp_path / "watch.log")
        else:
            with start(stdout=subprocess.PIPE, text=True) as process:
                output = process.communicate()[0]
            assert (process.returncode != 0) == ("error:" in shown), output
            assert "Traceback" not in output and ("warning" not in output or "error:" in shown), output
            assert all(claim in output for claim in re.findall(CLAIMS, shown, re.MULTILINE)), output


def test_init_overwrites_nothing(tmp_path, environment):
    (tmp_path / "train.py").write_text("mine")
    result = subprocess.run(["ptekiln", "init"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 2 and "train.py exists already, so nothing was written" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

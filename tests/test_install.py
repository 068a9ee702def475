"""The package works from an environment outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from project import ROOT


def call(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, so that changes not yet committed are tested too."""
    copy = tmp_path / "repository"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".venv", ".git", "build", ".*_cache"))
    call("git", "init", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=copy)
    return copy


def wheel(repository):
    call(sys.executable, "-m", "build", cwd=repository)  # by way of the source distribution
    return next((repository / "dist").glob("*.whl"))


def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command_builds_and_runs(tmp_path, repository, source):
    environment = tmp_path / "new env"
    venv.create(environment)
    python = environment / "bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source(repository), cwd=tmp_path)
    shutil.rmtree(repository)
    # The 2 GB of dependencies are borrowed. They come after the new environment's own packages.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert call(python, "-c", "import ptekiln; print(ptekiln.__file__)", cwd=tmp_path).startswith(str(environment))

    call(environment / "bin/ptekiln", "model=add", "run=1", "worker=0", "summary=summary.json", cwd=tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["builds"][0]["run"]["passed"]

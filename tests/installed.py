"""The package, installed into an environment outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv

from project import ROOT


def call(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


def wheel(repository):
    call(sys.executable, "-m", "build", cwd=repository)  # by way of the source distribution
    return next((repository / "dist").glob("*.whl"))


def git_url(repository):
    return f"git+{repository.as_uri()}"


def install(folder, source):
    """From the working tree as a commit, so that changes not yet committed are tested too. Returns its bin."""
    repository, environment = folder / "repository", folder / "new env"
    ignored = shutil.ignore_patterns(".venv", ".git", "build", ".*_cache")
    shutil.copytree(ROOT, repository, symlinks=True, ignore=ignored)
    call("git", "init", cwd=repository)
    call("git", "add", ".", cwd=repository)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=repository)
    venv.create(environment)
    python = environment / "bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source(repository), cwd=folder)
    shutil.rmtree(repository)
    # The 2 GB of dependencies are borrowed. They come after the new environment's own packages.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert call(python, "-c", "import ptekiln; print(ptekiln.__file__)", cwd=folder).startswith(str(environment))
    return python.parent

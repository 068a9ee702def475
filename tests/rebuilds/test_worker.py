"""The worker saves time, and changes nothing else."""

import os
import re
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from project import Project, copy_package, stop_workers, wait_until, workers_in
from sweeps import slow

# Stops in CAPTURE, with a report of where it ran.
REPORTER = """
    import os
    import torch

    leaked, torch.left_behind = hasattr(torch, "left_behind"), True
    raise SystemExit(f"parent={os.getppid()} leaked={leaked} greeting={os.environ.get('GREETING')} in {os.getcwd()}.")
"""


@pytest.fixture(scope="module")
def runtime():
    with tempfile.TemporaryDirectory(prefix="kiln") as folder:
        yield folder
        stop_workers(folder)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return copy_package(tmp_path_factory.mktemp("package"))


@pytest.fixture
def project(tmp_path, package, runtime):
    project = Project(tmp_path, package)
    project.environment["XDG_RUNTIME_DIR"] = runtime
    project.write("net.py", REPORTER)
    return project


def report(project, *variables):
    return project.refuse("model=net.py", *variables).output


def test_it_is_off_under_ci_and_on_request(project, runtime):
    assert "parent=" in report(project, "worker=0")
    project.environment["CI"] = "true"
    assert "parent=" in report(project)
    assert workers_in(runtime) == []


def test_each_job_is_a_fresh_fork_in_the_callers_surroundings(project, runtime, tmp_path_factory):
    assert f"leaked=False greeting=None in {project.folder}." in report(project)
    (worker,) = workers_in(runtime)
    project.folder = tmp_path_factory.mktemp("another")
    project.write("net.py", REPORTER)
    project.environment["GREETING"] = "hello"
    assert f"parent={worker} leaked=False greeting=hello in {project.folder}." in report(project)
    (private,) = Path(runtime).iterdir()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700


@pytest.mark.parametrize("change", ["our code", *slow("a module that it imported")])
def test_it_restarts_when_code_changes(project, package, runtime, change):
    report(project)
    (old,) = workers_in(runtime)
    if change == "our code":
        project.edit(package / "ptekiln/npu/errors.py", '"""', '"""Edited. ')
    else:
        os.utime(package / "ptekiln/units.py")  # as installing the same version again would
    output = report(project)
    (new,) = workers_in(runtime)
    assert new != old and f"parent={new} " in output and "warning" not in output


def test_the_build_goes_on_when_it_dies(project, runtime):
    report(project)
    (worker,) = workers_in(runtime)
    waiting = f"""
        import os, time
        if os.getppid() == {worker}:
            print(os.getpid(), file=open("job", "w"))
            time.sleep(600)
    """
    project.write("wait.py", waiting)
    project.edit("net.py", "import os", "import os, wait")
    with project.start("model=net.py") as build:
        job = project.folder / "job"
        wait_until(lambda: job.exists() and job.read_text())
        for process in (worker, int(job.read_text())):
            os.kill(process, signal.SIGKILL)
        output = build.communicate()[0]
    assert "going on without the worker: it died" in output and f"parent={build.pid} " in output


def test_it_can_be_stopped(project, runtime):
    report(project)
    assert project.build("worker=stop").output == "stopped the worker\n"
    assert workers_in(runtime) == []
    assert project.build("worker=stop").output == "no worker is running\n"


@pytest.mark.slow
def test_it_ends_when_idle(project, runtime):
    project.environment["PTEKILN_WORKER_IDLE"] = "0.5"
    worker = int(re.search(r"parent=(\d+)", report(project))[1])
    assert worker == int(next(Path(runtime).glob("*/*.pid")).read_text())
    status = Path(f"/proc/{worker}/status")
    wait_until(lambda: not status.exists() or "zombie" in status.read_text())


def test_it_stays_out_of_a_folder_that_others_can_enter(project):
    with tempfile.TemporaryDirectory(prefix="kiln") as runtime:
        Path(runtime, f"ptekiln-{os.getuid()}").mkdir()
        Path(runtime, f"ptekiln-{os.getuid()}").chmod(0o755)
        project.environment["XDG_RUNTIME_DIR"] = runtime
        output = report(project)
        assert "is not a folder that only you can use" in output and "parent=" in output
        assert workers_in(runtime) == []

"""The wrapper's decisions. Python, pip and apt are stand-ins here; CI itself runs the real ones on a fresh machine."""

import shutil
import subprocess

import pytest

from project import ROOT

STAND_INS = {
    "python3": """
        case "$*" in
        "-m venv"*) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; echo venv $5 >>"$HOME/calls" ;;
        *--dry-run) [ ! -e "$HOME/pip fails" ] || exit 1 ;;
        "-m pip"*) echo pip >>"$HOME/calls"; echo "$*" >"$HOME/pip call"; [ ! -e "$HOME/pip fails" ] || exit 1
                   cp "$HOME/spare/ptekiln" "$(dirname "$0")" ;;
        *importlib.metadata*) echo "$TORCH" ;;
        esac
    """,
    "ptekiln": 'printf "built"; printf " [%s]" "$@"',
    "apt-get": """
        case "$*" in *install*)
            echo "apt ${*##*recommends}" | grep -o 'qemu-system-arm\\|libnewlib-arm-none-eabi' >>"$HOME/calls"
            cp "$HOME/spare/qemu-system-arm" "$HOME/spare/arm-none-eabi-gcc" "$HOME/bin"
        esac
    """,
    "id": "echo 0",
    **dict.fromkeys(["dpkg", "qemu-system-arm", "arm-none-eabi-gcc"], ""),
}
REAL = "bash env dirname readlink cksum mktemp rm mkdir cp head tail grep flock sleep".split()  # noqa: SIM905


class Machine:
    def __init__(self, home):
        self.home, self.checkout = home, home / "my checkout"
        for folder in (home / "bin", home / "spare", self.checkout):
            folder.mkdir()
        for name in ("sconsw", "pyproject.toml"):
            shutil.copy(ROOT / name, self.checkout)
        for name in REAL:
            (home / "bin" / name).symlink_to(shutil.which(name))
        for name, script in STAND_INS.items():
            (home / "spare" / name).write_text(f"#!/bin/sh\n{script}\n")
            (home / "spare" / name).chmod(0o755)

    def add(self, *programs):
        for name in programs:
            shutil.copy(self.home / "spare" / name, self.home / "bin")

    def sconsw(self, *arguments, **variables):
        (self.home / "calls").write_text("")
        environment = {"PATH": str(self.home / "bin"), "HOME": str(self.home), "TMPDIR": str(self.home), **variables}
        command = [self.checkout / "sconsw", *arguments]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return result, (self.home / "calls").read_text().split()


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    machine.add("python3", "id")
    return machine


def test_a_fresh_machine_is_set_up_once(machine):
    machine.add("apt-get", "dpkg")
    result, calls = machine.sconsw("model=my net.py", "run=1")
    assert result.stdout == "built [model=my net.py] [run=1]", result.stderr
    assert calls == ["libnewlib-arm-none-eabi", "qemu-system-arm", "venv", "pip"]
    result, calls = machine.sconsw()
    assert (result.stderr, calls) == ("", [])


def test_it_speaks_of_cuda_before_any_download_unless_the_named_python_has_torch(machine):
    machine.add("apt-get", "dpkg")
    said = machine.sconsw(TORCH="2.13.0")[0].stderr
    assert said.index("Without CUDA") < said.index("installing")
    for version, options in [("2.13.0", ["--system-site-packages"]), ("2.12.0", [])]:
        shutil.rmtree(machine.checkout / ".venv")
        result, calls = machine.sconsw(PYTHON="python3", TORCH=version)
        assert calls == ["venv", *options, "pip"] and ("CUDA" in result.stderr) == (not options)


def test_without_apt_it_says_what_to_install(machine):
    machine.add("arm-none-eabi-gcc")
    result, calls = machine.sconsw()
    assert (result.returncode, calls) == (1, [])
    assert "sudo apt-get install qemu-system-arm\n" in result.stderr and "QEMU 7.2 or newer" in result.stderr


def test_an_interrupted_installation_starts_over(machine):
    machine.add("arm-none-eabi-gcc", "qemu-system-arm")
    (machine.home / "pip fails").touch()
    assert machine.sconsw()[0].returncode == 1
    (machine.home / "pip fails").unlink()
    result, calls = machine.sconsw()
    assert (result.returncode, calls) == (0, ["venv", "pip"])


def test_an_extra_that_cannot_be_had_leaves_the_environment_working(machine):
    machine.add("arm-none-eabi-gcc", "qemu-system-arm")
    machine.sconsw()
    (machine.home / "pip fails").touch()
    assert machine.sconsw("model=net.tflite")[0].returncode == 1
    result, calls = machine.sconsw("help", "model_explorer")
    assert (result.returncode, calls) == (0, [])


def test_a_named_python_is_never_passed_over(machine):
    result, calls = machine.sconsw(PYTHON="pyhton3")
    assert "PYTHON=pyhton3 is no Python" in result.stderr and not calls


def test_new_pins_update_the_environment_and_a_move_recreates_it(machine):
    machine.add("arm-none-eabi-gcc", "qemu-system-arm")
    machine.sconsw()
    with (machine.checkout / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert machine.sconsw()[1] == ["pip"]
    machine.checkout = machine.checkout.rename(machine.home / "moved")
    assert machine.sconsw()[1] == ["venv", "pip"]


def test_each_extra_is_installed_when_it_is_first_asked_for(machine):
    def extras(*arguments):
        calls = machine.sconsw(*arguments)[1]
        return (machine.home / "pip call").read_text().strip().partition("my checkout")[2] if "pip" in calls else None

    machine.add("arm-none-eabi-gcc", "qemu-system-arm")
    assert extras("model_explorer=0", "scheduler=") == ""
    assert extras("scheduler=127.0.0.1:1") == "[cluster]"
    assert extras("--model_explorer", "--target=vgf") == "[vgf,explorer]"
    assert extras("model=Net.TFLITE,other.py") == "[tflite]"
    assert extras("scheduler=127.0.0.1:1", "visualize_pte=Yes") is None

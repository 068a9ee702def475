"""The scripts behind the manual's figures take too long for a test, but each must at least find what it imports."""

import subprocess
import sys

from project import ROOT


def test_every_benchmark_can_be_imported():
    folder = ROOT / "benchmarks"
    names = sorted(script.stem for script in folder.glob("*.py"))
    result = subprocess.run(
        [sys.executable, "-c", f"import {', '.join(names)}"], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr

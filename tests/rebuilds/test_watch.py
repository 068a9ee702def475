import re
import signal

from project import TWO_LAYER_CNN, Project, wait_until


def test_watch_follows_edits_through_a_syntax_error(tmp_path):
    project, screen = Project(tmp_path), tmp_path / "screen.txt"
    project.write(
        "net.py", TWO_LAYER_CNN.replace("8", "WIDTH").replace("import torch", "import torch; from sizes import *")
    )
    project.write("sizes.py", "WIDTH = 8")

    def round_(number):
        wait_until(lambda: screen.read_text().count("watching for changes") >= number)
        return screen.read_text().split("watching for changes")[number - 1]

    with screen.open("w") as output, project.start("model=net.py", "watch=1", stdout=output) as watch:
        try:
            assert "PASS" in round_(1)
            project.write("sizes.py", "WIDTH = (")
            assert "SyntaxError" in round_(2) and "sizes.py:1" in round_(2)
            project.write("sizes.py", "WIDTH = 32")
            change = r"change in net on ethos-u55-128: sram \+.*, cycles \+[\d,]+ \(\+.*%\), largest error .*% -> .*%"
            assert "sizes.py changed" in round_(3) and "PASS" in round_(3) and re.search(change, round_(3))
            project.edit("net.py", "from torch", "# a remark\nfrom torch")
            assert "none in memory, cycles or accuracy" in round_(4) and "LOWER" not in round_(4)
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait(timeout=30) == 0
    assert "Traceback" not in screen.read_text()

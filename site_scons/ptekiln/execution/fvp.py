"""`executor=fvp`: the firmware on Arm's Fixed Virtual Platform. Its exit status tells nothing, so the log decides."""

import logging
import math
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from ptekiln import files
from ptekiln.execution.fvp_models import FVPS
from ptekiln.execution.job import Ending, Job
from ptekiln.execution.lifetime import die_with_parent
from ptekiln.firmware.protocol import EXIT, Clock, Transcript
from ptekiln.target import Target

log = logging.getLogger(__name__)

_OUT_OF_TIME = "CPU time has been exceeded"
_CLOCK = Clock("cycles", "the FVP's SysTick counter; its CPU is not cycle-accurate")
_PMU_TRACE = "pmu_trace.gz"  # in the working folder, because the NPU splits its arguments at spaces
_GRACE_SECONDS = 5  # for the FVP to end by its own limit


def execute(job: Job) -> Ending:
    assert job.tool and job.layout and isinstance(job.target, Target)
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as folder:
        request, output = Path(folder, "inputs.bin"), Path(folder, "output")
        request.write_bytes(job.request())
        command = [str(job.tool.absolute())]
        for parameter in FVPS[job.target.family].parameters(job.target.macs, _PMU_TRACE if job.pmu_trace else None):
            command += ["-C", parameter]
        command += ["-a", str(job.elf)]
        if job.loaded and job.layout.room:
            command += ["--data", f"{job.loaded}@{job.layout.room.origin:#x}"]
        command += ["--data", f"{request}@{job.symbol('kiln_inputs'):#x}", "--timelimit", str(math.ceil(job.timeout))]
        print(f"$ {shlex.join(command)}")
        log.info("running on the FVP")
        status = _wait_for(command, output, job.timeout + _GRACE_SECONDS)
        if job.pmu_trace:
            made = Path(folder, _PMU_TRACE)
            files.write(job.pmu_trace, made.read_bytes() if made.exists() else b"")
        console = output.read_bytes().decode(errors="replace").replace("\r", "").replace("\x04", "")
    finished = EXIT.search(console)
    timed_out = not finished and (status is None or _OUT_OF_TIME in console)
    crash = f"it ended with status {status}" if status and not finished and not timed_out else None
    return Ending(console, Transcript(console).npu_invocations, timed_out=timed_out, crash=crash, clock=_CLOCK)


def _wait_for(command: list[str], output: Path, seconds: float) -> int | None:
    environment = dict(os.environ)
    if libraries := next(
        Path(command[0]).resolve().parent.glob("../../python/lib"), None
    ):  # the SSE-320 brings its own
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(libraries), os.getenv("LD_LIBRARY_PATH")]))
    try:
        with output.open("wb") as file:
            return subprocess.call(
                command,
                cwd=output.parent,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=environment,
                timeout=seconds,
                preexec_fn=die_with_parent,
            )
    except subprocess.TimeoutExpired:
        return None

"""A program's generated code on the host, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import os
import subprocess

from project import ROOT
from ptekiln.firmware.model_code import generate_code
from ptekiln.options.runtimes import DIRECT, RuntimeRequest
from ptekiln.options.sections import PLAIN
from ptekiln.program.assemble import measure
from ptekiln.tensors.arrays import from_memory, to_memory

SOURCES = ROOT / "runner_src"
_COMPILE = f"cc -std=gnu99 -Wall -Wextra -Werror -ffp-contract=off -I{SOURCES} -fsanitize=address,undefined"
_MAIN = """
#include <stdio.h>
#include "net.h"
#define READ(n) if (!fread(net_input##n(), NET_INPUT##n##_SIZE, 1, stdin)) return 0;
#define WRITE(n) fwrite(net_output##n(), NET_OUTPUT##n##_SIZE, 1, stdout);
int main(void) {
    for (net_init();;) { %s if (!net_run()) return 1; %s }
}
"""


class DirectHost:
    def __init__(self, folder):
        self.folder = folder
        patterns = ("kernels/int8_*.c", "kernels/move.c", "kernels/levels.c", "runtime/copy.c", "runtime/direct.c")
        self._compile("-c", *(path for pattern in patterns for path in SOURCES.glob(pattern)))
        subprocess.run(["ar", "rcs", "kiln.a", *folder.glob("*.o")], cwd=folder, check=True)

    def _compile(self, *arguments):
        subprocess.run([*_COMPILE.split(), "-fno-sanitize-recover=all", *arguments], cwd=self.folder, check=True)

    def run(self, program, instructions, calls):
        """The outputs of each call."""
        folder, needs = self.folder, measure(program, instructions)
        (folder / "net.pte").write_bytes(program)
        needs.save(folder / "needs.json")
        interface = {"prefix": "net", "model": "net", "target": "host", "runtime": RuntimeRequest(DIRECT), "ports": ()}
        interface |= {"sections": PLAIN, "driver_has_fast_scratch": False, "cache_maintenance": False}
        interface |= {"later_models": None, "status_header": SOURCES / "runtime/status.h", "kernel_sources": ()}
        interface |= {"program": folder / "net.pte", "requirements": folder / "needs.json", "plan": folder / "plan"}
        header, *sources = generate_code(
            interface | {"templates": [*SOURCES.glob("templates/library/*")]}, included=None
        ).texts
        (folder / "net.h").write_text(header)
        ends = (
            " ".join(f"{macro}({n})" for n in range(len(side)))
            for macro, side in [("READ", needs.inputs), ("WRITE", needs.outputs)]
        )
        (folder / "net.c").write_text("".join([*sources, _MAIN % tuple(ends)]))
        self._compile("net.c", "kiln.a", "-lm", "-o", "net")
        stdin = b"".join(to_memory(*pair) for inputs in calls for pair in zip(inputs, needs.inputs, strict=True))
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        data = memoryview(subprocess.check_output([folder / "net"], input=stdin, env=environment))
        outputs = []
        for spec in needs.outputs * len(calls):
            outputs.append(from_memory(bytes(data[: spec.size]), spec))
            data = data[spec.size :]
        return outputs

"""lite on the host, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import os
import subprocess

import numpy as np
from torch.utils._pytree import tree_leaves

from project import ROOT
from ptekiln.firmware.kernels import KERNELS, select_kernels
from ptekiln.program.assemble import measure
from ptekiln.tensors.arrays import from_memory, to_memory

_FLAGS = "-std=c99 -pedantic -Wall -Wextra -Werror -O0 -ffp-contract=off -fno-sanitize-recover=all"
_SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -Wl,--wrap=kiln_listed_tensor"


class Host:
    def __init__(self, folder):
        self.folder = folder
        rows = "".join(f'{{"{k.name}", "{k.overload}", {k.function}}},\n' for k in KERNELS.values())
        (folder / "table.c").write_text(
            '#include "kernels/kernels.h"\nconst kiln_kernel kernel_table[] = {\n'
            f'{{"EthosUBackend", NULL, kiln_ethosu_delegate}},\n{rows}{{NULL, NULL, NULL}}}};\n'
        )
        sources = [ROOT / "tests/lite/host_runner.c", folder / "table.c"]
        sources += [path for part in ("runtime", "kernels") for path in (ROOT / "runner_src" / part).glob("*.c")]
        compile_ = ["cc", *_FLAGS.split(), *_SANITIZERS.split(), f"-I{ROOT / 'runner_src'}"]
        subprocess.run([*compile_, *sources, "-lm", "-o", folder / "lite"], check=True)

    def call(self, program, arena_size, scratch_size, *mode, stdin=b""):
        (self.folder / "program.pte").write_bytes(program)
        command = [self.folder / "lite", self.folder / "program.pte", *map(str, (arena_size, scratch_size, *mode))]
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace, and lite has no heap
        return subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=300)

    def output(self, *arguments, stdin=b""):
        result = self.call(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    def run(self, program, inputs, steps="x"):
        """The outputs of each execution, one after another. The build must accept the program, too."""
        requirements = measure(program)
        select_kernels("the program", requirements)
        stdin = b"".join(
            to_memory(np.asarray(x), spec) for x, spec in zip(tree_leaves(inputs), requirements.inputs, strict=True)
        )
        data = self.output(program, requirements.arena_size, requirements.scratch_size, "run", steps, stdin=stdin)
        outputs = []
        for spec in requirements.outputs * steps.count("x"):
            outputs.append(from_memory(data[: spec.size], spec))
            data = data[spec.size :]
        return outputs

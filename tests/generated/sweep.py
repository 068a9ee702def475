"""Build generated models, and print a line of JSON for each build. In tests/: python -m generated.sweep 0-999

A seed may name one setting, as in 17:ethos-u85-256:a16w8 or 0-99:cortex-m4:int8.
"""

import functools
import json
import logging
import os
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import torch

from direct_host import DirectHost
from generated import flow
from generated.models import model_source
from ptekiln.base.errors import KilnError
from ptekiln.frontend.upstream import shortcuts
from ptekiln.hardware.targets import NPUS, TARGETS

JOBS_PER_PROCESS = 40
_FOLDER = tempfile.TemporaryDirectory()
SETTINGS = [(target, quantize) for target in ("ethos-u55-128", "ethos-u85-256") for quantize in ("int8", "a16w8")]


@functools.cache
def host():
    return DirectHost(Path(_FOLDER.name))


def report(exported, target, quantize):
    try:
        outcome = flow.build(exported, NPUS.get(target) or TARGETS[target], quantize=quantize)
        has_run = target not in NPUS and flow.run_generated_code(exported, outcome, host())
    except KilnError as error:
        return {"error": str(error)}
    except Exception:
        return {"error": traceback.format_exc()}
    return {
        "has_run": has_run,
        "moved": outcome.warnings,
        "unchecked": outcome.checked.unchecked,
        "off_float": outcome.checked.accuracy.error,
        "on_cpu": [f"{call.operator}: {call.reason}" for call in outcome.fallbacks],
    }


def sweep(seed, settings):
    with tempfile.TemporaryDirectory() as folder:
        exported = flow.capture(Path(folder), model_source(seed))
        for target, quantize in settings:
            line = {"seed": seed, "target": target, "quantize": quantize, **report(exported, target, quantize)}
            print(json.dumps(line), flush=True)


def in_a_process(jobs):
    """So that a crash in native code costs one model. Its neighbours are then built again, one by one."""
    if not (child := os.fork()):
        for seed, settings in jobs:
            try:
                sweep(seed, settings)
            except Exception:
                print(json.dumps({"seed": seed, "error": traceback.format_exc()}), flush=True)
        os._exit(0)
    if (status := os.waitpid(child, 0)[1]) and len(jobs) == 1:
        print(json.dumps({"seed": jobs[0][0], "error": f"the process ended with status {status}"}), flush=True)
    elif status:
        for job in jobs:
            in_a_process([job])


def jobs_in(argument):
    seeds, *setting = argument.split(":")
    first, _, last = seeds.partition("-")
    return [(seed, [tuple(setting)] if setting else SETTINGS) for seed in range(int(first), int(last or first) + 1)]


def main(arguments):
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    shortcuts.warm_up()
    with tempfile.TemporaryDirectory() as folder:  # what a first build imports and caches, every process inherits
        report(flow.capture(Path(folder), model_source(2)), *SETTINGS[0])
    jobs = [job for argument in arguments for job in jobs_in(argument)]
    for start in range(0, len(jobs), JOBS_PER_PROCESS):
        in_a_process(jobs[start : start + JOBS_PER_PROCESS])


if __name__ == "__main__":
    main(sys.argv[1:])

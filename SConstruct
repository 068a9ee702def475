"""The command line: `scons target=ethos-u55-128 model=mv2 run=1`. `scons -h` explains it.

For a project of your own, start from examples/digits/SConstruct, which `ptekiln init` writes.
"""

from SCons.Script import DefaultEnvironment, Environment

import ptekiln
from ptekiln.cli.command_line import command_line
from ptekiln.cli.other_calls import OtherCalls

DefaultEnvironment(tools=[])  # looking for host compilers would take longer than the rest of a no-op
env = Environment(tools=[ptekiln.generate])

with command_line() as asked:
    others = OtherCalls(env, asked)  # searches, libraries, budgets, profiles and the summary
    for request in asked.requests:  # one for each model and target
        model = env.Model(**request.model)
        program = env.Pte(model, **request.pte)
        if request.tune:
            program = others.search(request, program)
        firmware = env.Firmware(program, **request.firmware) if request.firmware else None
        run = env.Run(firmware, **request.run) if request.run else None
        others.add(request, program, run or firmware)
    others.finish()

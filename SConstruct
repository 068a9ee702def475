"""The command line: `scons target=ethos-u55-128 model=mv2 run=1`. `scons -h` lists the variables."""

from SCons.Script import Default, DefaultEnvironment, Environment

import ptekiln
from ptekiln.rules.command_line import command_line

DefaultEnvironment(tools=[])  # looking for host compilers would take longer than the rest of a no-op
env = Environment(tools=[ptekiln.generate])

with command_line() as options:
    builds = []
    for request in options.requests:
        model = env.Model(**request.model)
        program = env.Pte(model, **request.pte)
        firmware = env.Firmware(program, **request.firmware)
        builds.append(firmware if request.run is None else env.Run(firmware, **request.run))
    Default(builds)
    env.Summary(builds, summary=options.summary)

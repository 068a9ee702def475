"""The command line: `scons target=ethos-u55-128 model=mv2 run=1`. `scons -h` lists the variables."""

from SCons.Script import Default, DefaultEnvironment, Environment

import ptekiln
from ptekiln.rules.command_line import command_line

DefaultEnvironment(tools=[])  # looking for host compilers would take longer than the rest of a no-op
env = Environment(tools=[ptekiln.generate])

with command_line() as options:
    builds = []
    for request in options.requests:
        build = env.Pte(env.Model(**request.model), **request.pte)
        if request.firmware is not None:
            build = env.Firmware(build, **request.firmware)
        if options.output:
            Default(env.Output(build, output=options.output))
        if request.run is not None:
            build = env.Run(build, **request.run)
        Default(build)
        builds.append(build)
    env.Summary(builds, summary=options.summary)

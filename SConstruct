"""The command line: `scons target=ethos-u55-128 model=mv2 run=1`. `scons -h` lists the variables."""

from SCons.Script import Default, DefaultEnvironment, Environment

import ptekiln
from ptekiln.rules.command_line import command_line

DefaultEnvironment(tools=[])  # looking for host compilers would take longer than the rest of a no-op
env = Environment(tools=[ptekiln.generate])

with command_line() as options:
    builds = []
    for request in options.requests:
        build = [program := env.Pte(env.Model(**request.model), **request.pte)]
        if request.library:
            build.append(env.ModelLibrary(program, **request.library))
        if request.sources:
            build.append(env.ModelSources(program, **request.sources))
        if request.firmware is not None:
            build.append(firmware := env.Firmware(program, **request.firmware))
        if options.output:
            Default(env.Output(tuple(build), output=options.output))
        if request.run is not None:
            build.append(env.Run(firmware, **request.run))
        Default(build)
        if request.budget:
            Default(env.Budget(tuple(build), **request.budget))
        builds.append(tuple(build))

    if request := options.image:
        image = env.CheckElf(request.elf, **request.check) if request.check else request.elf
        builds.append(image if request.run is None else env.Run(image, **request.run))
        Default(builds)
    env.Summary(builds, summary=options.summary, report=options.report)

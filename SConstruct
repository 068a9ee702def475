"""The command line: `scons target=ethos-u55-128 model=mv2 run=1`. `scons -h` lists the variables."""

from SCons.Script import Default, DefaultEnvironment, Environment

import ptekiln
from ptekiln.rules.command_line import command_line

DefaultEnvironment(tools=[])  # looking for host compilers would take longer than the rest of a no-op
env = Environment(tools=[ptekiln.generate])

with command_line() as options:
    builds, sweeps = [], []
    for request in options.requests:
        program = env.Pte(env.Model(**request.model), **request.pte)
        if request.tune:
            rivals = [env.Pte(program.model, **pte) for pte in request.rivals]
            sweeps.append(search := env.Tune([program, *rivals], **request.tune))
            if not (program := search.program):
                continue
        made = [env.ModelLibrary(program, **request.library)] if request.library else []
        made += [env.ModelSources(program, **request.sources)] if request.sources else []
        if request.firmware is not None:
            firmware = env.Firmware(program, **request.firmware)
            made.append(firmware if request.run is None else env.Run(firmware, **request.run))
        build = tuple(made or [program])
        if options.output:
            Default(env.Output(build, output=options.output))
        Default(build)
        if request.profile is not None:
            Default(env.Profile(build, **request.profile, output=options.output))
        if request.budget:
            Default(env.Budget(build, **request.budget))
        builds.append(build)
    Default(env.ModelExplorer(builds, **options.explorer))
    if options.configs:
        sweeps.append(env.Configs(**options.configs))
    Default(sweeps)

    if request := options.image:
        image = env.CheckElf(request.elf, **request.check) if request.check else request.elf
        builds.append(image if request.run is None else env.Run(image, **request.run))
        Default(builds)
    env.Summary([*builds, *sweeps], summary=options.summary, report=options.report)

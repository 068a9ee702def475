"""The DSL's calls that the command line makes around a model's way to a run, which is in our SConstruct."""

from typing import Any

from SCons.Script import Default

from ptekiln.cli.command_line import CommandLine
from ptekiln.cli.requests import Request
from ptekiln.graph.records import Firmware, Nodes, Program, Run


class OtherCalls:
    def __init__(self, env: Any, asked: CommandLine) -> None:
        self._env, self._asked = env, asked
        self._builds: list[object] = []
        self._sweeps: list[Nodes] = []

    def search(self, request: Request, program: Program) -> Program | None:
        """Returns the winner, unless the search ends at a configuration."""
        assert request.tune
        rivals = [self._env.Pte(program.model, **options) for options in request.rivals]
        self._sweeps.append(search := self._env.Tune([program, *rivals], **request.tune))
        winner: Program | None = search.program
        return winner

    def add(self, request: Request, program: Program | None, last: Run | Firmware | None) -> None:
        if not program:
            return
        env, made = self._env, []
        if request.library:
            made.append(env.ModelLibrary(program, **request.library))
        if request.sources:
            made.append(env.ModelSources(program, **request.sources))
        if last:
            made.append(last)
        build = tuple(made or [program])
        if self._asked.output:
            Default(env.Output(build, **self._asked.output))
        Default(build)
        if request.profile:
            Default(env.Profile(build, **request.profile))
        if request.budget:
            Default(env.Budget(build, **request.budget))
        self._builds.append(build)

    def finish(self) -> None:
        env, asked = self._env, self._asked
        Default(env.ModelExplorer(self._builds, **asked.explorer))
        if asked.configs:
            self._sweeps.append(env.Configs(**asked.configs))
        Default(self._sweeps)
        if request := asked.image:
            image = env.CheckElf(**request.check) if request.check else request.elf
            self._builds.append(env.Run(image, **request.run) if request.run else image)
            Default(self._builds)
        env.Summary([*self._builds, *self._sweeps], **asked.summary)

"""`env.ModelSources`: a model as one folder of C sources, which needs nothing else."""

from typing import Any

from ptekiln import stages
from ptekiln.engine.arguments import reads, writes
from ptekiln.graph.interface import PLAN, Interface, runtime_sources
from ptekiln.graph.records import ModelSources
from ptekiln.options.table import InterfaceOptions


def declare_sources(env: Any, program: object, options: InterfaceOptions) -> ModelSources:
    interface = Interface.of("ModelSources", program, options, {})
    parent = interface.folder("sources-")
    folder, listing = parent.Dir(interface.name), parent.File("sources.json")
    result = ModelSources(interface.program, interface.name, folder, listing, parent.File(PLAN), interface.update())
    interface.generate(
        stages.GENERATE_FOLDER(
            **interface.arguments(parent),
            update=reads(result.update),
            runtime_sources=reads(
                [file for file in runtime_sources() if options.driver or file.name != "ethosu_driver.c"]
            ),
            public=reads(interface.public),
            listing=writes(result.listing),
            folder=writes(result.folder),
        )
    )
    return result

"""A build is a program, and what was made of it: firmware, a run of that, a library."""

from typing import Any, NamedTuple, TypeAlias

from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.rules import arguments
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.library import ModelLibrary, ModelSources
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.run import Run

Record: TypeAlias = Program | Firmware | Run | ModelLibrary | ModelSources
Build: TypeAlias = Record | tuple[Record | str, ...]  # several records of one program, and a name for them


class Parts(NamedTuple):
    program: Program
    firmware: Firmware | None = None
    run: Run | None = None
    library: ModelLibrary | None = None
    sources: ModelSources | None = None
    name: str | None = None

    @property
    def nodes(self) -> list[File]:
        return [node for record in self[:-1] if isinstance(record, Nodes) for node in record]


def parts_of(builder: str, build: object) -> Parts:
    found: dict[str, Any] = {}
    for record in build if isinstance(build, tuple) else [build]:
        for key, value in _parts(builder, record).items():
            if key == "program" and found.get(key, value).pte is not value.pte:
                raise KilnError(f"{builder}() takes records of one program as one build", "give the others in a list")
            found[key] = value
    arguments.record(builder, found.get("program", build), Program, "Pte")
    return Parts(**found)


def _parts(builder: str, record: object) -> dict[str, Any]:
    match record:
        case Run():
            return {"program": record.firmware.program, "firmware": record.firmware, "run": record}
        case Firmware():
            return {"program": record.program, "firmware": record}
        case ModelLibrary():
            return {"program": record.program, "library": record}
        case ModelSources():
            return {"program": record.program, "sources": record}
        case str():
            return {"name": record}
    return {"program": arguments.record(builder, record, Program, "Pte(), Firmware(), ModelLibrary() or Run")}

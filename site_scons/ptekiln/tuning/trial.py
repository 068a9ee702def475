"""VELA for one candidate of a search. That Vela refuses it is a result like any other."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Self

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.program import estimates
from ptekiln.program.requirements import Requirements
from ptekiln.tuning.candidates import Candidate

PRODUCTS = ("model.pte", "vela.json")


@dataclass(frozen=True)
class Trial:
    flags: list[str]  # the candidate's own
    refusal: str | None = None
    cycles: int = 0
    seconds: float = 0.0

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**files.read_json(path))


def requirements_in(path: Path) -> Requirements | None:
    """The file is empty if Vela refused the candidate."""
    return Requirements.load(path) if path.stat().st_size else None


def compile_candidate(
    *,
    lowered: Path,
    config: Path,
    earlier: Sequence[Path],
    candidate: Candidate,
    target: str,
    users_flags: Sequence[str],
    target_flags: Sequence[str],
    skip_repairs: Sequence[str],
    products: Path,
    requirements: Path,
    trial: Path,
) -> str:
    """It calls the two stages of a plain build, so the same flags give the same bytes there."""
    from ptekiln.program.assemble import assemble  # the choice of a winner reads trials, and needs no Vela
    from ptekiln.program.vela import compile_partitions
    from ptekiln.tflite.stages.compilation import assemble_candidate, compile_model

    own = candidate.flags(list(filter(None, map(requirements_in, earlier))))
    flags, label = (*users_flags, *own, *target_flags), " ".join(own) or "the default"
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as name:
        program, tables, compiled = (Path(name, file) for file in (*PRODUCTS, "compiled"))
        if lowered.suffix == ".tflite":
            run_vela = partial(compile_model, source=lowered, compiled=compiled)
            write_program = partial(assemble_candidate, source=lowered, compiled=compiled)
        else:
            run_vela = partial(compile_partitions, lowered=lowered, skip_repairs=skip_repairs, streams=compiled)
            write_program = partial(assemble, lowered=lowered, streams=compiled)
        try:
            run_vela(config=config, flags=flags, tables=tables)
        except KilnError as error:
            files.write_archive(products, {})
            files.write(requirements, b"")
            files.write_json(trial, asdict(Trial(list(own), refusal=str(error))))
            return f"{label}: refused by Vela"
        write_program(target=target, flags=flags, program=program, requirements=requirements)
        files.write_archive(products, {path.name: path.read_bytes() for path in (program, tables)})
        totals = estimates.totals(tables)
    files.write_json(trial, asdict(Trial(list(own), None, totals.cycles, totals.seconds)))
    return f"{label}: {totals.cycles:,} cycles estimated"

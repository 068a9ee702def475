"""What `tune=` and the variables around it mean on the command line."""

from collections.abc import Mapping, Sequence

from ptekiln.errors import KilnError

_ONLY_FOR_TUNE = ("vary", "max_sram", "max_latency")
_NEED_ONE_PROGRAM = ("bundleio", "fallback", "pte_placement", "max_flash", "max_ram", "baseline")


def group_targets(values: Mapping[str, str], targets: Sequence[str], *, runs: bool) -> list[Sequence[str]]:
    """Each target is built by itself, except that a search with a limit on time chooses among them."""
    if "tune" not in values and (idle := [name for name in _ONLY_FOR_TUNE if name in values]):
        raise KilnError(f"{idle[0]}= is for a search", "add tune=cycles or tune=sram")
    together = "tune" in values and len(targets) > 1 and ("max_latency" in values or "max_cycles" in values)
    wanted = [*["run"] * runs, *(name for name in _NEED_ONE_PROGRAM if name in values)]
    if wanted and (together or "vary" in values):
        kind = "among targets" if together else "with vary="
        raise KilnError(
            f"a search {kind} ends at a configuration, so it cannot take {wanted[0]}=",
            "leave that out, and give it when you build the result with configs=",
        )
    return [targets] if together else [[target] for target in targets]

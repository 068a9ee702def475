"""The result of `tune=accuracy` as a table: what each remedy gains, and what it costs."""

from ptekiln.accuracy.wording import decibels, headline
from ptekiln.base.columns import aligned
from ptekiln.base.units import count, format_size
from ptekiln.tuning.search_result import Rated, SearchResult


def describe(search: SearchResult) -> str:
    title = f"{search.model}, tune=accuracy: {count(len(search.candidates), 'candidate')} for {search.gates}"
    lines = [*aligned(rows(search), ">>>>>><<"), *conclusion(search)]
    origin = ". Cycles are Vela's estimates" if search.candidates[0].cycles else ""
    return "\n".join([title + origin, *(f"  {line}" for line in lines)])


def rows(search: SearchResult) -> list[list[str]]:
    """The first has the headings."""
    default = search.candidates[0]
    has_labels = default.evaluation and default.evaluation.accuracy is not None
    headings = [
        "accuracy" if has_labels else "agreement",
        "SNR",
        "cycles" if default.cycles else "",
        "",
        "SRAM",
        "flash",
        "remedy",
        "",
    ]
    return [headings, *(_row(candidate, default) for candidate in search.candidates)]


def conclusion(search: SearchResult) -> list[str]:
    default, winner = search.candidates[0], search.winner
    assert default.evaluation
    in_float = default.evaluation.float_accuracy
    lines = [f"not built: {one.label}: {(one.reason or '').splitlines()[0]}" for one in search.refused]
    samples = count(default.evaluation.samples, "sample")
    lines.append(f"measured on {samples}" + ("" if in_float is None else f", where float has {in_float:.1%}"))
    if not (winner and winner.held_out and default.held_out):
        return [*lines, "no candidate was chosen"]
    lines.append(f"on the rest, the chosen one: {headline(winner.held_out)}")
    if winner is not default:
        lines.append(f"on the rest, the default:    {headline(default.held_out)}")
    if search.configuration:
        variables = "" if winner is default else f"; or add {winner.label} to your command"
        lines.append(f"configs={search.configuration} builds it{variables}")
    return lines


def _row(candidate: Rated, default: Rated) -> list[str]:
    assert candidate.evaluation
    evaluation, snr = candidate.evaluation, candidate.evaluation.lowest_snr
    share = evaluation.agreement if evaluation.accuracy is None else evaluation.accuracy
    notes = ["<- chosen" if candidate.chosen else candidate.problem or ""]
    if (moved := (candidate.cpu_operators or 0) - (default.cpu_operators or 0)) > 0:
        where = "on the CPU" if default.cycles else "in float"
        notes.append(f"({count(moved, 'more operator')} {where}, whose time is not counted)")
    return [
        "" if share is None else f"{share:.1%}",
        "" if snr is None else decibels(snr),
        f"{candidate.cycles:,}" if default.cycles else "",
        f"{candidate.cycles / default.cycles - 1:+.1%}" if default.cycles and candidate is not default else "",
        format_size(candidate.sram),
        format_size(candidate.flash or 0),
        candidate.label,
        " ".join(filter(None, notes)),
    ]

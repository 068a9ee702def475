"""The operators that LOWER left on the CPU, joined with the model's current source lines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ptekiln.base import typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.program.findings import WRONG_ON_NPU, CpuOperator, Findings
from ptekiln.program.source_lines import NO_LINE, SourceLine, read_source_lines

NOT_DELEGATED = "delegate=0"
NOT_QUANTIZED = "the model is not quantized, and this target takes only integers"
KEPT_IN_FLOAT = "precision= keeps it in float, and this target takes only integers"
COMPILED = "the program came compiled that way"
STATE_UPDATE = "it stores the model's state for the next call"
NO_INT8_KERNEL = "it has no int8 kernel for these operands, so it runs in float"
LEFT_BY_VELA = "Vela leaves it on the CPU; the log of VELA says why"
AT_HOME = ""  # for a call that is no fallback: the CPU is meant to make it
SELF_EVIDENT = (NOT_DELEGATED, COMPILED)  # not worth a line for each operator


class _Remedy(NamedTuple):
    text: str
    on_u85: bool = False  # whether that NPU takes what the older ones do not


# The first pattern that matches "OPERATOR: REASON" gives the remedy.
_REMEDIES = {
    NOT_DELEGATED: _Remedy("build with delegate=1"),
    NOT_QUANTIZED: _Remedy("build with quantize=int8"),
    KEPT_IN_FLOAT: _Remedy("give it a16w8 in place of float, if that is accurate enough"),
    COMPILED: _Remedy("give the model from before it was compiled, to learn the reason"),
    LEFT_BY_VELA: _Remedy("change that layer where the model was made, and convert it again"),
    STATE_UPDATE: _Remedy("take the state as an input and return it as an output"),
    WRONG_ON_NPU: _Remedy("see the warning about it"),
    NO_INT8_KERNEL: _Remedy("write that step with operators that have one, or move it out of the model"),
    r"pool.*stride": _Remedy("use strides of at most 3, as several pools in a row if need be", on_u85=True),
    r"conv.*(stride|kernel|dilat)": _Remedy("use a smaller stride or kernel", on_u85=True),
    r"aten::(argm..|topk|sort)": _Remedy("return the scores, and pick from them in the application"),
    r"aten::(embedding|index|gather).*U55": _Remedy("look the values up in the application", on_u85=True),
    r"aten::(embedding|index|gather)": _Remedy("look the values up in the application"),
    r"cumsum of 16-bit": _Remedy("give that step int8 with precision="),
    r"aten::b?mm.*int16": _Remedy("give that product int8 with precision=", on_u85=True),
    r"upsample": _Remedy("use mode='nearest' with a power-of-two factor", on_u85=True),
    r"batch_norm_legit_no_training": _Remedy("put it directly after a convolution, so that it is folded in"),
    r"right_shift|rshift": _Remedy("shift in the application", on_u85=True),
    r"(?i:uint8)": _Remedy("convert the input to int8 or float before the model"),
    r"int64": _Remedy("the NPU has no 64-bit integers: cast with .int() before that step, or do it in the application"),
    r"U55": _Remedy("write that step with other operators", on_u85=True),
    r"only ops which are removed": _Remedy("it only moves data: reshape the tensor outside the model"),
    r"quantiz|fp dtype": _Remedy(
        "it works on floats: replace it, or the CPU operator before it, with one that the NPU has"
    ),
    r"": _Remedy("write that step with operators that the NPU has, or move it out of the model"),
}
_BEFORE_U85 = ("ethos-u55", "ethos-u65")


class Fallback(Struct, frozen=True):
    """One call on the CPU."""

    operator: str
    module: str
    source: str
    code: str
    reason: str
    remedy: str


def read_fallbacks(findings: Path, exported: Path, start: Path | None = None) -> list[Fallback]:
    known = Findings.load(findings)
    operators = [call for call in known.cpu_operators if call.reason != AT_HOME]
    lines = read_source_lines(exported, start) if any(call.node for call in operators) else {}
    return [_entry(call, lines.get(call.node or "", NO_LINE), known.family) for call in operators]


def describe_fallbacks(fallbacks: Sequence[Fallback]) -> Iterator[str]:
    """Lines for the screen. Calls that differ only in their module share an entry."""
    groups = defaultdict(list)
    for entry in fallbacks:
        groups[entry.reason, entry.remedy, entry.operator, entry.source, entry.code].append(entry)
    for (reason, remedy, operator, source, code), entries in groups.items():
        modules = ", ".join(dict.fromkeys(entry.module for entry in entries if entry.module))
        times = f" ({len(entries)} calls)" if len(entries) > 1 else ""
        yield operator + times + (f" in {modules}" if modules else "") + (f" at {source}: {code}" if source else "")
        yield f"  why: {reason}"
        yield f"  try: {remedy}"


def refuse_fallbacks(*, findings: Path, exported: Path, result: Path) -> str:
    """The stage behind `fallback=error`."""
    if fallbacks := read_fallbacks(findings, exported):
        what = f"{count(len(fallbacks), 'operator')} would {_where(findings)}, and fallback=error"
        raise KilnError(what, *describe_fallbacks(fallbacks), "fallback=allow builds it as it is")
    typed_json.save(result, fallbacks)
    return f"no operator would {_where(findings)}"


def _where(findings: Path) -> str:
    return "run in float" if Findings.load(findings).is_for_core else "run on the CPU"


def _entry(call: CpuOperator, line: SourceLine, family: str) -> Fallback:
    found = next(one for pattern, one in _REMEDIES.items() if re.search(pattern, f"{call.operator}: {call.reason}"))
    remedy = found.text + (", or use a U85 target" if found.on_u85 and family in _BEFORE_U85 else "")
    return Fallback(call.operator, line.module, line.place, line.text, call.reason, remedy)

"""A call of a C kernel, and its record as C."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Constant:
    """An array that a record points to. It must be aligned to at least 4 bytes."""

    c_type: str  # of an element
    data: bytes


Field = int | float | tuple[int, ...] | Constant | Mapping[str, "Field"]


@dataclass(frozen=True)
class Kernel:
    """Called as `function(&record, out, inputs...)`, and with a last argument `work` if `takes_work`."""

    function: str
    record_type: str
    fields: Mapping[str, Field]  # those that are left out are 0 or null
    work_size: int = 0  # bytes, aligned to at least 4. What they hold matters neither before the call nor after it
    takes_work: bool = False  # with a size of 0, it may be null
    in_place: tuple[int, ...] = ()  # the inputs that the output may lie exactly over
    header: str = "kernels/int8_kernels.h"

    @property
    def constants(self) -> list[Constant]:
        return list(_constants(self.fields))


def _constants(field: Field) -> Iterator[Constant]:
    if isinstance(field, Constant):
        yield field
    elif isinstance(field, Mapping):
        for inner in field.values():
            yield from _constants(inner)


def initializer(kernel: Kernel, pointer_to: Callable[[Constant], str]) -> str:
    """The record, from brace to brace. `pointer_to` gives an expression of the type `const c_type *`."""

    def render(field: Field, indent: str) -> str:
        if isinstance(field, Constant):
            return pointer_to(field)
        if isinstance(field, tuple):
            return f"{{{', '.join(map(str, field))}}}"
        if not isinstance(field, Mapping):
            return f"{field.hex()}f" if isinstance(field, float) else str(field)
        items = [f".{name} = {render(inner, indent + '    ')}" for name, inner in field.items()]
        if indent and all(isinstance(inner, int) for inner in field.values()):
            return f"{{{', '.join(items)}}}"
        return "".join(["{\n", *(f"{indent}    {item},\n" for item in items), indent, "}"])

    return render(kernel.fields, "")

"""What the table of options is made of: a row, a value that somebody wrote for it, and a call's record of both."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from ptekiln.base.errors import KilnError, concerning, describe_os_error
from ptekiln.options.conditions import Condition
from ptekiln.options.sources import Written

Value = TypeVar("Value")


@dataclass(eq=False)
class Option(Generic[Value]):
    """As an attribute of an `Options`, it reads as the typed value. Its name is the attribute's."""

    parse: Callable[[Written], Value]
    default: Value
    help: str  # in Markdown
    shown_default: str | None = None  # where the value alone would not tell
    applies: Sequence[Condition] = ()  # without one of these it has no effect, and warns
    insists_on: Sequence[Condition] = ()  # without one of these the command line refuses it
    run_sh: str = ""  # its flags there. One that is written with a value, as --no_delegate=0, is a switch
    export_script: str = ""  # likewise
    is_key: bool = False  # of a configuration
    is_variable: bool = True  # of the command line, and not only a keyword of the DSL
    takes_empty: bool = False  # on the command line, where an empty value otherwise means the default
    is_always_parsed: bool = False  # even where it has no effect
    spell: Callable[[Any], object] | None = None  # for a saved configuration, if the value is not as users write it
    name: str = field(default="", init=False)
    owner: "type[Options]" = field(init=False)
    is_shared: bool = field(default=False, init=False)  # other records have the row too

    def __set_name__(self, owner: "type[Options]", name: str) -> None:
        if self.name:
            self.is_shared = True
        else:
            self.name, self.owner = name, owner

    @overload
    def __get__(self, record: None, _: type) -> Self: ...
    @overload
    def __get__(self, record: "Options", _: type) -> Value: ...
    def __get__(self, record: "Options | None", _: type) -> Self | Value:
        if record is None:
            return self
        setting: Setting[Value] | None = record.settings.get(self.name)
        return setting.value if setting else self.default


class Setting(Generic[Value]):
    """An option as somebody set it. It is parsed once, when it is first needed, so one that is idle only warns."""

    def __init__(self, option: Option[Value], written: Written | None) -> None:
        self.option, self.written = option, written
        self.is_used = False
        self.idle_because: Condition | None = None

    @classmethod
    def to(cls, option: Option[Value], value: Value) -> Self:
        """For a value that follows from others."""
        setting = cls(option, None)
        setting.value = value
        return setting

    @functools.cached_property
    def value(self) -> Value:
        assert self.written
        with concerning(self.option.name):
            try:
                return self.option.parse(self.written)
            except OSError as error:  # such as a name that is too long
                raise KilnError(f"{self.option.name}: {describe_os_error(error)}") from None

    def parse(self) -> None:
        """Now, so that a mistake is refused even if nothing reads the value."""
        _ = self.value

    @property
    def asks_for_something(self) -> bool:
        """Unlike `profile=0`."""
        return not self.written.is_off if self.written else bool(self.value)


class Options:
    """The options of one call. `**options` hands them to that call as its keywords."""

    title: ClassVar[str]  # in the help
    called: ClassVar[Condition | None] = None  # when the command line makes the call
    rows: ClassVar[dict[str, Option[Any]]] = {}

    def __init_subclass__(cls) -> None:
        attributes = (value for ancestor in reversed(cls.__mro__) for value in vars(ancestor).values())
        cls.rows = {row.name: row for row in attributes if isinstance(row, Option)}

    def __init__(self, settings: Mapping[str, Setting[Any]]) -> None:
        """Takes those that are its own."""
        self.settings = {name: setting for name, setting in settings.items() if name in self.rows}

    @classmethod
    def of(cls, **values: object) -> Self:
        """From values that are typed already."""
        return cls({name: Setting.to(cls.rows[name], value) for name, value in values.items()})

    def having(self, **values: object) -> Self:
        return type(self)(self.settings | self.of(**values).settings)

    def without(self, *options: Option[Any]) -> Self:
        return type(self)({name: one for name, one in self.settings.items() if one.option not in options})

    def only(self, *options: Option[Any]) -> Self:
        return type(self)({name: one for name, one in self.settings.items() if one.option in options})

    def has(self, option: Option[Any]) -> bool:
        return option.name in self.settings

    def asks_for(self, option: Option[Any]) -> bool:
        return self.has(option) and self.settings[option.name].asks_for_something

    def use(self, conditions: Mapping[Condition, object] | None = None) -> None:
        """Parse all that apply, and note why the others do not. A condition that is left out holds."""
        unmet = [condition for condition, holds in (conditions or {}).items() if not holds]
        for setting in self.settings.values():
            if lacking := next((condition for condition in setting.option.applies if condition in unmet), None):
                setting.idle_because = setting.idle_because or lacking
            else:
                setting.parse()
                setting.is_used = True

    def skip(self, because: Condition | None = None) -> None:
        """The call is not made."""
        for setting in self.settings.values():
            setting.idle_because = setting.idle_because or because or self.called

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.rows}

    def differences(self, usual: Self) -> dict[str, Any]:
        return {name: value for name, value in self.values().items() if value != getattr(usual, name)}

    def keys(self) -> Iterator[str]:
        return iter(self.settings)

    def __getitem__(self, name: str) -> Setting[Any]:
        return self.settings[name]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.values() == other.values()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.values()})"

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        """A stage gets the values alone."""
        return functools.partial(type(self).of, **{name: getattr(self, name) for name in self.settings}), ()


def insisting_on(condition: Condition, settings: Iterable[Setting[Any]]) -> list[str]:
    """The names of those that must be refused where the condition does not hold."""
    return [one.option.name for one in settings if condition in one.option.insists_on and one.asks_for_something]


def idle_warnings(settings: Iterable[Setting[Any]]) -> list[str]:
    """Ask once every call has been made. Whatever no call has used is named, with the reason if one is known."""
    groups: dict[tuple[str, Condition], list[str]] = {}
    for setting in settings:
        if setting.written and not setting.is_used and (setting.asks_for_something or setting.option.default):
            reason = setting.idle_because or Condition.UNKNOWN
            groups.setdefault((setting.written.source.place, reason), []).append(setting.option.name)
    return [
        (f"{place}: " if place else "") + reason.warning.format(_enumerated(names))
        for (place, reason), names in groups.items()
    ]


def _enumerated(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]

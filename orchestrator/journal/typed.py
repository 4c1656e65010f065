"""What lets an event be declared like a dataclass, and stored as plain JSON.

The hook imports this for every call, and `dataclasses` and `typing` are too slow to load there.
"""

from __future__ import annotations

from orchestrator.journal.chain import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, ClassVar, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


CLASSES: dict[str, type[Event]] = {}  # by the type that is stored
_STORED_AS = {"source": "from", "target": "to"}  # `from` cannot be a name in Python
_REQUIRED = object()


class _Field:
    __slots__ = ("default", "key")

    def __init__(self, key: str, default: object) -> None:
        self.key = key
        self.default = default

    def __get__(self, event: Event, owner: type) -> object:
        if self.default is _REQUIRED:
            return event.data[self.key]
        return event.data.get(self.key, self.default)


@dataclass_transform(kw_only_default=True, eq_default=False)
class TypedEvent(Event):
    """Each annotation of a subclass is a key of its `data`. One with a default may be absent,
    and is left out if both it and its default are None.

    Calling the class makes a draft, which has no place in a record until `Store.append`.
    """

    TYPE: ClassVar[str]
    _fields: ClassVar[dict[str, _Field]] = {}

    def __init_subclass__(cls, type: str | None = None) -> None:
        cls._fields = dict(cls._fields)
        for name in cls.__annotations__:
            field = _Field(_STORED_AS.get(name, name), vars(cls).get(name, _REQUIRED))
            cls._fields[name] = field
            setattr(cls, name, field)
        if type:
            cls.TYPE, CLASSES[type] = type, cls

    def __init__(self, **values: object) -> None:
        given = ((self._fields[name], value) for name, value in values.items())
        data = {field.key: value for field, value in given if not (value is field.default is None)}
        super().__init__(0, self.TYPE, "", "", data, "", "")


def read_event(
    seq: int,
    type: str,
    time: str,
    actor: str,
    data: Mapping[str, object],
    prev: str,
    hash: str | None = None,
) -> Any:
    """An event as the class of its type. One of an unknown type is a plain `Event`."""
    event = object.__new__(CLASSES.get(type, Event))
    Event.__init__(event, seq, type, time, actor, data, prev, hash)
    return event

"""A forked child has its parent's objects but not their threads, and would wait for those for ever."""

import os
from typing import NoReturn
from weakref import WeakKeyDictionary

from . import _native
from ._errors import RunError

_attributes: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class _LeftWithParent:
    """It can be ended, so that the child can leave a `with` block."""

    def stop(self) -> None:
        pass

    close = await_end = stop

    def __getattr__(self, name: str) -> NoReturn:
        raise RunError("a run or a subscriber belongs to the process that started it, not to a forked child")


def keep_from_children(owner: object, attribute: str) -> None:
    """The attribute is a native object with threads of its own, or None."""
    _attributes[owner] = attribute


def _disown_all() -> None:
    for owner, attribute in list(_attributes.items()):
        if (native := getattr(owner, attribute)) is not None:
            _native.disown(native)
            setattr(owner, attribute, _LeftWithParent())
    _attributes.clear()


os.register_at_fork(after_in_child=_disown_all)

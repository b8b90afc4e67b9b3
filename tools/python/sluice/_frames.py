"""Arrays that remember what their file said of them."""

from contextlib import suppress
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

Description = dict[str, Any]  # as a recording stores it


def _part_of_axis(axis: dict[str, Any], kept: range) -> dict[str, Any]:
    part = {**axis, "length": len(kept), "wrap": axis["wrap"] and len(kept) == axis["length"]}
    if coordinate := axis.get("coordinate"):
        start, step, values = coordinate["start"], coordinate["step"], coordinate["values"]
        listed = [values[index] for index in kept] if values else []
        part["coordinate"] = {
            **coordinate,
            "start": start + step * kept.start,
            "step": step * kept.step,
            "values": listed,
        }
    return part


def _axes_after(axes: list[dict[str, Any]], index: Any) -> list[dict[str, Any]] | None:
    """None if time is no longer the first axis, or if the index rearranges them."""
    items = list(index) if isinstance(index, tuple) else [index]
    at = next((at for at, item in enumerate(items) if item is ...), len(items))
    items[at : at + 1] = [slice(None)] * (len(axes) - len(items) + (at < len(items)))
    picks = [item for item in items if not isinstance(item, slice)]
    has_list = any(np.ndim(item) == 1 for item in picks)
    if (
        len(items) != len(axes)
        or any(item is None or np.ndim(item) > 1 for item in picks)
        or (has_list and len(picks) > 1)
    ):
        return None
    left = []
    for axis, item in zip(axes, items, strict=True):
        if isinstance(item, slice):
            left.append(_part_of_axis(axis, range(axis["length"])[item]))
        elif np.ndim(item) == 1:  # what is picked out is no longer evenly spaced
            left.append({"name": axis["name"], "length": len(np.arange(axis["length"])[item]), "wrap": False})
        elif axis is axes[0]:
            return None
    return left


def _keeps_order(item: Any) -> bool:
    return isinstance(item, slice) and item.step in (None, 1)


def _names_of_columns(metadata: dict[str, str], item: Any) -> dict[str, str]:
    """The metadata of these columns of a table."""
    names = metadata.get("chosen_columns", metadata.get("columns"))
    with suppress(IndexError):  # a name with a comma in it
        return {"columns": ", ".join(np.atleast_1d(np.array(names.split(", "))[item]))} if names else {}
    return {}


class Frames(np.ndarray[Any, np.dtype[Any]]):
    """What `read` gives: an array that `run` and `tune` search as they would its file.

    Its description follows it through slices, copies and arithmetic on each element.
    """

    _described: tuple[Description, tuple[Any, ...]] | None = None  # with the shape and strides that it holds for

    @property
    def _description(self) -> Description | None:
        return description_of(self)

    @classmethod
    def of(cls, samples: NDArray[Any], description: Description | None, **changes: Any) -> NDArray[Any]:
        """`changes` are to the description's stream, where None removes a key."""
        if description is None:
            return np.asarray(samples)
        stream = {key: value for key, value in {**description["stream"], **changes}.items() if value is not None}
        stream["axes"] = [
            {**axis, "length": length} for axis, length in zip(stream["axes"], samples.shape, strict=True)
        ]
        frames = samples.view(cls)
        frames._described = {**description, "stream": stream}, (frames.shape, frames.strides)
        return frames

    def __array_finalize__(self, origin: Any, /) -> None:
        """NumPy calls this for each new view and copy."""
        self._described = getattr(origin, "_described", None)

    def __getitem__(self, index: Any) -> Any:
        part = np.asarray(self)[index]
        if self._description is None or np.ndim(part) == 0:
            return part
        before = self._description["stream"]
        axes = _axes_after(before["axes"], index)
        if axes is None or len(axes) != part.ndim:
            return part
        # A header's entries, such as the names of columns, are about whole frames.
        on_columns = index[-1] if isinstance(index, tuple) and len(index) > 1 else slice(None)
        is_whole = axes[1:] == before["axes"][1:] and (on_columns is ... or _keeps_order(on_columns))
        metadata = before["metadata"] if is_whole else _names_of_columns(before["metadata"], on_columns)
        return self.of(part, self._description, axes=axes, metadata=metadata)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keys: Any) -> Any:
        result = super().__array_function__(function, types, arguments, keys)
        if function in (np.where, np.nan_to_num, np.copy) and np.shape(result) == self.shape:
            return self.of(np.asarray(result), self._description)
        if function in (np.roll, np.sort, np.partition):  # they move samples within an array of the same shape
            return np.asarray(result)
        if function is not np.concatenate or self._description is None or result.shape[1:] != self.shape[1:]:
            return result
        # The pieces need not have followed one another in time.
        time, *others = self._description["stream"]["axes"]
        return self.of(result, self._description, axes=[{"name": time["name"], "wrap": False}, *others], start_mjd=None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **keys: Any) -> Any:
        def plain(operands: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(np.asarray(item) if isinstance(item, Frames) else item for item in operands)

        outputs = keys.get("out", ())
        result = getattr(ufunc, method)(*plain(inputs), **(keys | {"out": plain(outputs)} if outputs else keys))
        is_elementwise = method == "__call__" and ufunc.signature is None and type(result) is np.ndarray
        if not is_elementwise or result.shape != self.shape:
            return result
        # A count keeps its worth only when an offset is added or taken away.
        lost = ["noise_deviation", "noise_powers", *([] if ufunc in (np.add, np.subtract) else ["scale"])]
        frames = self.of(result, self._description, **dict.fromkeys(lost))
        if outputs and isinstance(outputs[0], Frames):
            outputs[0]._described = getattr(frames, "_described", None)
        return outputs[0] if outputs else frames

    def take(self, indices: Any, axis: Any = None, *arguments: Any, **keys: Any) -> Any:
        if axis is None or arguments or keys.get("out") is not None or keys.get("mode", "raise") != "raise":
            return np.asarray(self).take(indices, axis, *arguments, **keys)
        return self[(*[slice(None)] * (axis % self.ndim), np.asarray(indices, np.intp))]

    def astype(self, *arguments: Any, **keys: Any) -> Any:
        return self.of(np.asarray(self).astype(*arguments, **keys), self._description)

    def copy(self, *arguments: Any, **keys: Any) -> Any:
        return self.of(np.asarray(self).copy(*arguments, **keys), self._description)

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> Any:
        return self.of, (np.asarray(self), self._description)


def description_of(data: Any) -> Description | None:
    """None once its axes have been rearranged. A masked array takes over the attributes of what it masks."""
    if not isinstance(data, Frames | np.ma.MaskedArray):
        return None
    description, layout = getattr(data, "_described", None) or (None, None)
    return description if layout == (data.shape, data.strides) else None

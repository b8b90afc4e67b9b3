"""The libraries that Sluice's stages are compared with, each on a device and behind one interface."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # of any of the libraries


@dataclass
class Library:
    name: str
    place: str
    xp: Any
    put: Callable[[Array], Array] = np.asarray
    get: Callable[[Array], Array] = np.asarray
    finish: Callable[[], None] = lambda: None
    release: Callable[[], None] = lambda: None

    def scipy(self, module: str) -> Any:
        return importlib.import_module(("cupyx.scipy." if self.name == "CuPy" else "scipy.") + module)

    def real(self, x: Array) -> Array:
        return x if x.dtype == self.xp.float64 else self.xp.asarray(x, dtype=self.xp.float32)

    def sum_type(self, x: Array) -> Any:
        return x.dtype if "float" in str(x.dtype) else self.xp.int32


def open_libraries(left_out: list[str]) -> Iterator[Library]:
    yield Library("NumPy", "one_core", np)
    with contextlib.suppress(ImportError):
        if "scipy" not in left_out and importlib.import_module("scipy"):
            yield Library("SciPy", "one_core", np)
    with contextlib.suppress(ImportError):
        if "torch" not in left_out and (torch := importlib.import_module("torch")):
            torch.set_num_threads(1)
            yield Library("PyTorch", "one_core", torch, torch.tensor)
            if torch.cuda.is_available():
                put, get = functools.partial(torch.tensor, device="cuda"), lambda x: x.cpu().numpy()
                yield Library("PyTorch", "gpu", torch, put, get, torch.cuda.synchronize, torch.cuda.empty_cache)
    with contextlib.suppress(ImportError):
        if "cupy" not in left_out and (cupy := importlib.import_module("cupy")).cuda.is_available():
            release = cupy.get_default_memory_pool().free_all_blocks
            yield Library("CuPy", "gpu", cupy, cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize, release)

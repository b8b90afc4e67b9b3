"""Compares the Python module's `find_peaks` with SciPy's."""

import numpy as np
import scipy.signal
from package import api

LENGTH = 3000
RAMP = np.linspace(-1, 2, LENGTH)
CONDITIONS = {
    "height": [0.5, 0, -0.25, (None, 1), [0.2, 1.5], (None, None), RAMP, (RAMP - 1, RAMP), np.inf],
    "threshold": [0.2, (0.1, 1), (None, None)],
    "distance": [1, 4, 17.5, 10**9],
    "prominence": [0, 1, (0.5, 2), (None, 0.3), RAMP],
    "width": [1, 2.5, (1, 3), (None, None)],
    "wlen": [2, 3, 10.2, 101, 10**9],
    "rel_height": [0, 0.75, 1, 1.5],
    "plateau_size": [1, 2, (None, 2)],
}


def assert_as_scipy(series, arguments, given=None, device="cpu"):
    peaks, properties = api.find_peaks(series if given is None else given, **arguments, device=device)
    expected_peaks, expected = scipy.signal.find_peaks(series, **arguments)
    np.testing.assert_array_equal(peaks, expected_peaks, str(arguments))
    assert {name: values.dtype for name, values in properties.items()} == {
        name: values.dtype for name, values in expected.items()
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(properties[name], values, f"{name} of {arguments}")


def random_cases(count):
    """Series with flat tops. No two tops are equal, since SciPy leaves open which of those stays."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        series = np.repeat(rng.normal(size=LENGTH), rng.choice([1, 1, 1, 2, 5], LENGTH))[:LENGTH]
        arguments = {key: values[rng.integers(len(values))] for key, values in CONDITIONS.items() if rng.random() < 0.4}
        yield series.astype(rng.choice(["float32", "float64"])), arguments

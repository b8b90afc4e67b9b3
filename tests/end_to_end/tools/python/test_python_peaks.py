import numpy as np
import pytest
import scipy.signal
from package import api
from peaks_reference import RAMP, assert_as_scipy, random_cases
from support import on_each_device


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:some peaks have")
@on_each_device
def test_any_arguments_give_what_scipy_does(device):
    for series, arguments in random_cases(300 if device == "cpu" else 60):
        assert_as_scipy(series, arguments, device=device)


@pytest.mark.filterwarnings("ignore:some peaks have")
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64", "bool"])
def test_integers(dtype):
    series = np.random.default_rng(3).poisson(2, 50_000).astype(dtype)
    assert_as_scipy(series, {"height": 0.5, "prominence": 1, "width": 1, "wlen": 31, "plateau_size": 1})
    assert_as_scipy(series, {"height": 1, "prominence": 1, "width": 2})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_bound_that_a_peak_just_meets(dtype):
    series = np.random.default_rng(4).normal(size=200).astype(dtype)
    _, measured = scipy.signal.find_peaks(series, height=(None, None), prominence=0, wlen=9)
    for height, prominence in zip(measured["peak_heights"], measured["prominences"], strict=True):
        assert_as_scipy(series, {"height": height})
        assert_as_scipy(series, {"prominence": prominence, "wlen": 9})


@on_each_device
def test_bases_far_down_a_noisy_ramp(device):
    """Walking to each base sample by sample would take 10^11 steps."""
    series = np.arange(1_000_000) / 10 + np.random.default_rng(5).normal(size=1_000_000)
    peaks, measured = api.find_peaks(series, prominence=0, device=device)
    assert np.array_equal(peaks, scipy.signal.find_peaks(series)[0])
    some = slice(None, None, 5000)
    expected = scipy.signal.peak_prominences(series, peaks[some])
    for name, values in zip(("prominences", "left_bases", "right_bases"), expected, strict=True):
        assert np.array_equal(measured[name][some], values)


@pytest.mark.parametrize("series", [[], [1], [1, 2], [1, 1, 1], [0, np.nan, 0, 1, 0, np.inf, 0]])
def test_series_with_little_in_them(series):
    assert_as_scipy(np.array(series, float), {"height": 0, "prominence": 0, "distance": 2})


@pytest.mark.filterwarnings("ignore:some peaks have")
@on_each_device
def test_each_row_of_a_batch_is_a_series_of_its_own(device):
    for series, arguments in random_cases(40 if device == "cpu" else 10):
        batch = np.stack([series, -series, series[::-1] + 0.25])
        (rows, places), properties = api.find_peaks(batch, **arguments, device=device)
        for row, own in enumerate(batch):
            peaks, expected = scipy.signal.find_peaks(own, **arguments)
            np.testing.assert_array_equal(places[rows == row], peaks, str(arguments))
            assert properties.keys() == expected.keys()
            for name, values in expected.items():
                np.testing.assert_array_equal(properties[name][rows == row], values, f"{name} of {arguments}")


def test_a_batch_may_have_a_height_for_each_row_and_may_be_empty():
    batch = np.array([[0, 2, 0, 3, 0], [0, 2, 0, 3, 0]])
    peaks, _ = api.find_peaks(batch, height=np.array([[3], [1]]))
    assert np.transpose(peaks).tolist() == [[0, 3], [1, 1], [1, 3]]
    for empty in batch[:0], batch[:, :0], batch[:, :1]:
        assert np.size(api.find_peaks(empty, prominence=1, distance=2)[0]) == 0


@pytest.mark.parametrize("arguments", [{"distance": 7}, {"prominence": 2, "wlen": 21}, {"height": 0.1, "distance": 3}])
def test_so_many_peaks_that_the_stage_thins_them(arguments):
    series = np.random.default_rng(5).normal(size=300_000)
    assert_as_scipy(series, arguments)
    (rows, places), _ = api.find_peaks(series.reshape(2, -1), **arguments)
    np.testing.assert_array_equal(places[rows == 1], scipy.signal.find_peaks(series[150_000:], **arguments)[0])


@pytest.mark.parametrize("others", [{}, {"threshold": 0}])
def test_the_earliest_of_equal_peaks_stays(others):
    assert api.find_peaks([0, 1, 0, 1, 0, 1, 0], distance=3, **others)[0].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("series", "arguments", "message"),
    [
        (np.zeros((2, 2, 2)), {}, "1-D"),
        (np.zeros(4, complex), {}, "real"),
        (RAMP, {"distance": 0.5}, "distance"),
        (RAMP, {"prominence": 1, "wlen": 1}, "wlen"),
        (RAMP, {"width": 1, "rel_height": -1}, "rel_height"),
        (RAMP, {"height": np.zeros(5)}, "as long as"),
    ],
)
def test_what_scipy_refuses_is_a_value_error_too(series, arguments, message):
    with pytest.raises(ValueError, match=message):
        api.find_peaks(series, **arguments)

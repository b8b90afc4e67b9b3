import importlib
import os

import numpy as np
import pytest
from package import api, rows_of
from peaks_reference import assert_as_scipy, random_cases

pytestmark = pytest.mark.parametrize("device", ["gpu"], indirect=True)
PULSES = {"stages": [{"name": "pulse", "type": "threshold", "above": 5}]}


def library_named(name):
    return importlib.import_module(name) if os.environ.get("SLUICE_REQUIRE_GPU") else pytest.importorskip(name)


@pytest.fixture(params=["cupy", "torch"])
def upload(request, device):
    library = library_named(request.param)
    return library.asarray if request.param == "cupy" else lambda array: library.from_numpy(array).cuda()


@pytest.mark.parametrize("form", [None, "gpu", "hybrid"])
def test_events_give_the_candidates_of_the_host(upload, form):
    towers = np.random.default_rng(1).poisson(9, (701, 78, 64)).astype(np.int16)
    settings = {"jet.above": "70 GeV"}
    expected = rows_of(api.run("jets", towers[1:], set=settings, device="cpu").candidates)
    for block in (None, 7):
        found = api.run("jets", upload(towers)[1:], set=settings, device=form, block=block)
        assert rows_of(found.candidates) == expected != []
        assert found.report["device"] == (form or "gpu")


@pytest.mark.parametrize("length", [0, 1, 9, 16, 17, 100_003])
def test_a_series_is_searched_to_its_ends(upload, length):
    series = np.random.default_rng(length).integers(0, 4, length + 1, np.uint8)
    series[1:2] = series[-1] = 9
    if length == 0:
        with pytest.raises(api.InputError, match="no frames"):
            api.run(PULSES, upload(series)[1:])
        return
    assert api.run(PULSES, upload(series)[1:]).candidates["index.time"].tolist() == sorted({0, length - 1})
    if length < 3:
        return
    pipeline = {"stages": [{"type": "window_sum", "size": {"time": 3}}, {"type": "threshold", "above": 4}]}
    assert rows_of(api.run(pipeline, upload(series)[1:]).candidates) == rows_of(
        api.run(pipeline, series[1:], device="cpu").candidates
    )


def test_a_burst_search_gives_what_it_does_from_the_host(upload):
    spectra = np.random.default_rng(5).normal(128, 16, (20_000, 256)).astype(np.uint8)
    spectra[9000:9004] += 20
    axes = [{"name": "time", "step": 0.5, "unit": "ms"}, {"name": "freq", "start": 1500, "step": -1, "unit": "MHz"}]
    assert (
        rows_of(api.run("frb", upload(spectra), axes=axes).candidates)
        == rows_of(api.run("frb", spectra, axes=axes, device="gpu").candidates)
        != []
    )


@pytest.mark.filterwarnings("ignore:some peaks have")
def test_peaks_are_scipys(upload):
    for series, arguments in random_cases(60):
        assert_as_scipy(series, arguments, given=upload(series), device=None)


def test_blocks_can_be_pushed_from_the_gpu(upload):
    with api.feed(PULSES, "int16", (), device="cpu") as running:
        running.push(upload(np.int16([0, 7])))
        running.push(upload(np.int16([8, 0])))
    assert running.take()["area"].tolist() == [15]


def test_what_cannot_be_read_in_place_is_refused(upload):
    array = upload(np.zeros((8, 8), np.float32))
    with pytest.raises(api.InputError, match="contiguous"):
        api.run(PULSES, array.T)
    with pytest.raises(api.InputError, match="convert the array"):
        api.run(PULSES, upload(np.zeros(8, np.float16)))
    with pytest.raises(api.InputError, match="frames are on the GPU"):
        api.run(PULSES, array, device="cpu")
    with pytest.raises(api.InputError, match="no stage runs there"), pytest.warns(api.SluiceWarning):
        api.run({"stages": []}, array)


def test_work_that_torch_has_queued_is_waited_for(device):
    torch = library_named("torch")
    series = torch.zeros(1000, device="cuda")
    series[:1].fill_(0)
    api.run(PULSES, series)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        series[500:501].fill_(9)
        assert not stream.query()
        borrowed = api._arrays.borrow(series)
        assert stream.query()
        assert api.run(PULSES, borrowed).candidates["index.time"].tolist() == [500]


def test_work_that_cupy_has_queued_is_waited_for(device):
    cupy = library_named("cupy")
    series = cupy.zeros(1000, cupy.float32)
    api.run(PULSES, series)
    late = "for (long long start = clock64(); clock64() - start < 2000000000;) {} series[500] = 9;"
    write_late = cupy.RawKernel(f'extern "C" __global__ void late(float* series) {{ {late} }}', "late")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        write_late((1,), (1,), (series,))
        assert not stream.done
        borrowed = api._arrays.borrow(series)
        assert stream.done
        assert api.run(PULSES, borrowed).candidates["index.time"].tolist() == [500]


def test_an_unaligned_array_is_refused(device):
    cupy = library_named("cupy")
    with pytest.raises(api.InputError, match="aligned"):
        api.run(PULSES, cupy.ndarray(8, cupy.float32, cupy.zeros(9, cupy.float32).data + 1))


def test_a_peaks_bounds_may_be_on_the_gpu(upload):
    series = upload(np.float32([0, 1, 0, 9, 0]))
    assert api.find_peaks(series, height=series.mean())[0].tolist() == [3]
    assert api.find_peaks(series, height=(series, series))[0].tolist() == [1, 3]


def test_tuning_gives_what_it_does_from_the_host(upload):
    towers = np.random.default_rng(1).poisson(9, (300, 78, 64)).astype(np.int16)
    options = {"vary": {"jet.above": range(260, 300, 4)}, "frame_rate": 1e6}
    expected = api.tune("jets", towers, device="cpu", **options).results
    assert rows_of(api.tune("jets", upload(towers), **options).results) == rows_of(expected)
    assert len(set(expected["background_pass"])) > 2


def test_an_array_is_not_copied(device):
    cupy = library_named("cupy")
    series = cupy.zeros(int(0.55 * cupy.cuda.runtime.memGetInfo()[1]), cupy.uint8)  # a second would not fit
    series[-1] = 9
    assert api.run(PULSES, series).candidates["index.time"].tolist() == [len(series) - 1]
    del series
    cupy.get_default_memory_pool().free_all_blocks()

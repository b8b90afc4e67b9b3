import numpy as np
import pytest
from package import api, rows_of
from test_python_peaks import assert_as_scipy, random_cases

pytestmark = pytest.mark.parametrize("device", ["gpu"], indirect=True)
PULSES = {"stages": [{"name": "pulse", "type": "threshold", "above": 5}]}


@pytest.fixture(params=["cupy", "torch"])
def upload(request, device):
    library = pytest.importorskip(request.param)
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
    pipeline = {"stages": [{"type": "window_sum", "size": {"time": 3}}, {"type": "threshold", "above": 4}]}
    assert rows_of(api.run(pipeline, upload(series)[1:]).candidates) == rows_of(
        api.run(pipeline, series[1:], device="cpu").candidates
    )


def test_a_burst_search_gives_what_it_does_from_the_host(upload):
    spectra = np.random.default_rng(5).normal(128, 16, (20_000, 256)).astype(np.uint8)
    spectra[9000:9004] += 20
    assert (
        rows_of(api.run("frb", upload(spectra)).candidates)
        == rows_of(api.run("frb", spectra, device="gpu").candidates)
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


def test_work_that_is_still_queued_is_waited_for(device):
    torch = pytest.importorskip("torch")
    series = torch.zeros(1000, device="cuda")
    api.run(PULSES, series)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        series[500] = 9
        assert api.run(PULSES, series).candidates["index.time"].tolist() == [500]


def test_an_array_is_not_copied(device):
    cupy = pytest.importorskip("cupy")
    series = cupy.zeros(int(0.55 * cupy.cuda.runtime.memGetInfo()[1]), cupy.uint8)  # a second would not fit
    series[-1] = 9
    assert api.run(PULSES, series).candidates["index.time"].tolist() == [len(series) - 1]
    del series
    cupy.get_default_memory_pool().free_all_blocks()

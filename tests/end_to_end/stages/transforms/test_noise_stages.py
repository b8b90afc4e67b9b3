"""normalize and clean, against NumPy."""

import numpy as np
import pytest
from streams import FREQ, made, pipeline

NORMALIZE = {"type": "normalize"}
PLAIN = NORMALIZE | {"robust": False}
CLEAN = {"type": "clean"}


def gaussian(shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def through(sluice, samples, stage, *options, device="cpu", **keys):
    return made(sluice, sluice.source(samples, **keys), [stage], np.shape(samples), *options, device=device)


def standardized(series, window):
    """Tiles centred on multiples of the window, joined by straight lines and weighted by their samples."""
    result = np.empty(series.shape)
    for position in range(len(series)):
        lower, past = divmod(position, window)
        excess = noise = 0
        for tile, weight in ((lower, window - past), (lower + 1, past)):
            part = series[max(tile * window - window // 2, 0) : (tile + 1) * window - window // 2].astype(float)
            if len(part):
                excess += weight * len(part) * (series[position] - part.mean(0))
                noise += weight * len(part) * np.where(part.std(0) > 0, part.std(0), np.nan)
        result[position] = excess / noise
    return result


class TestNormalize:
    @pytest.mark.parametrize(
        ("shape", "axis", "window", "dtype"),
        [
            ((700,), 0, 300, "float32"),
            ((5000,), 0, 4500, "int16"),
            ((300, 3), 0, 257, "float64"),
            ((95, 70), 0, 21, "uint8"),
            ((5, 900), 1, 256, "float32"),
            ((4, 2, 45, 35), 2, 20, "int32"),
        ],
    )
    def test_plain_moments(self, sluice, device, shape, axis, window, dtype):
        samples = (100 + 20 * gaussian(shape)).astype(dtype)
        names = ["time", "a", "b", "c"][: len(shape)]
        stage = NORMALIZE | {"along": names[axis], "window": window, "robust": False}
        expected = np.moveaxis(standardized(np.moveaxis(samples, axis, 0), window), 0, axis)
        found = through(sluice, samples, stage, axes=names, device=device)
        np.testing.assert_allclose(found, expected, atol=1e-6)

    @pytest.mark.parametrize("shape", [(1500,), (700, 40)])
    def test_blocks_and_devices_change_no_bit(self, sluice, device, shape):
        samples = gaussian(shape) ** 3
        samples[200:290] = np.nan
        stage = NORMALIZE | {"window": 300}
        whole = through(sluice, samples, stage)
        np.testing.assert_array_equal(np.isnan(whole), np.isnan(samples))
        for block in (1, 301):
            np.testing.assert_array_equal(through(sluice, samples, stage, "--block", block, device=device), whole)

    def test_powers_near_the_least_float32_keep_their_sigmas(self, sluice, device):
        counts = np.round(1000 * gaussian(40000))
        # Subnormals are made from their bits, since HDF5's bitshuffle plug-in makes this process flush them to zero.
        tiny = np.copysign((8 * np.abs(counts)).astype("uint32").view("float32"), counts, dtype="float32")
        found = through(sluice, tiny, PLAIN, device=device)
        np.testing.assert_allclose(found, through(sluice, counts, PLAIN, device=device), atol=1e-6)

    def test_outliers_are_left_out_unless_told_otherwise(self, sluice, device):
        clean = gaussian(4000)
        samples = 1e-19 * (50 + 3 * np.where(np.arange(4000) % 25 == 0, 60, clean))
        robust = through(sluice, samples, NORMALIZE, device=device)
        np.testing.assert_allclose(robust[1::25], clean[1::25], atol=0.06)
        assert robust[0] == pytest.approx(60, rel=0.03)
        assert through(sluice, samples, NORMALIZE | {"robust": False})[0] < 5

    @pytest.mark.parametrize("powers", [0.5, 1, 2, 8])
    def test_the_tail_of_power_is_no_outlier(self, sluice, device, powers):
        power = np.random.default_rng(2).gamma(powers, size=20000)
        expected = (100 - power.mean()) / power.std()
        power[::1000] = 100
        found = through(sluice, power, NORMALIZE | {"window": 50000}, device=device)
        assert found[0] == pytest.approx(expected, rel=0.015)

    @pytest.mark.parametrize("length", [120, 2000])
    @pytest.mark.parametrize(("powers", "margin"), [(70, 0.09), (4, 0.2), (1, 0.25)])
    def test_the_wings_of_a_signal_are_no_noise(self, sluice, device, length, powers, margin):
        power = np.random.default_rng(4).gamma(powers, size=(24000 // length, length)) / powers**0.5
        power[:, : length // 12] += np.geomspace(2, 200, length // 12)
        power[:, -1] = powers**0.5 + 1000
        found = through(sluice, power, NORMALIZE | {"along": "channel"}, device=device)
        assert np.median(found[:, -1]) == pytest.approx(1000, rel=margin)

    @pytest.mark.parametrize(("keys", "step"), [({"powers": 1}, 1000), ({}, 1)])
    def test_power_that_has_lost_its_mean_is_known_by_its_description(self, sluice, keys, step):
        power = np.random.default_rng(2).exponential(size=(10000, 2)) - 1
        axes = [{"name": "time", "step": 1, "unit": "ms"}, {"name": "freq", "step": step, "unit": "kHz"}]
        found = through(sluice, power, NORMALIZE | keys | {"window": 50000}, axes=axes)
        assert found.std() == pytest.approx(1, abs=0.01)

    def test_stretches_too_short_to_measure_are_counted_and_not_searched(self, sluice, network, device):
        address = network.address()
        source = {"type": "zmq", "bind": address, "dtype": "float32", "shape": []}
        process = sluice.start(pipeline(source, [NORMALIZE]), device=device)
        sender = network.sender(address, "float32")
        for first, frames in [(0, 10), (100, 63), (1000, 80), (2000, 1)]:
            sender.send(gaussian(frames), first=first)
        sender.end()
        result = process.finish()
        assert [candidate["index"]["time"] for candidate in result.candidates] == list(range(1000, 1080))
        assert result.report["stages"][0]["samples_not_searched"] == 74

    def test_so_are_a_few_samples_among_nans(self, sluice, device):
        samples = gaussian((1000, 2))
        samples[:495, 1] = samples[505:, 1] = np.nan
        found = through(sluice, samples, NORMALIZE | {"window": 200}, device=device)
        assert np.isnan(found).sum(0).tolist() == [0, 1000]

    def test_an_input_that_is_too_short_is_refused(self, sluice):
        refusal = sluice.refusal(pipeline(sluice.source(gaussian(9)), [NORMALIZE]))
        assert "9 frames are too few to measure noise on" in refusal

    def test_a_short_input_is_not_padded(self, sluice, device):
        found = through(sluice, np.array([99, 101, 99, 101], "int16"), PLAIN, "--block", 16, device=device)
        assert found.tolist() == [-1, 1, -1, 1]

    @pytest.mark.parametrize("window", [64, 85, 128, 1000])
    def test_zero_noise_gives_nothing_infinite(self, sluice, device, window):
        samples = np.concatenate([np.zeros(64), np.tile([1, -1], 64)])
        samples[150] = 50
        found = through(sluice, samples, NORMALIZE | {"window": window}, device=device)
        assert np.isfinite(found).all()
        assert np.flatnonzero(np.abs(found) > 3).tolist() == [150]

    def test_the_baseline_can_stay_in(self, sluice):
        assert through(sluice, np.array([8, 12, 8, 12]), PLAIN | {"centre": False}).tolist() == [4, 6, 4, 6]

    def test_frames_can_share_a_deviation(self, sluice, device):
        samples = np.outer([1, 7, 0, 3, 2], [1, -1] * 20) + 100
        stage = NORMALIZE | {"along": "channel", "frames": 3}
        found = through(sluice, samples, stage, "--block", 1, device=device)
        np.testing.assert_allclose(found[:, 0], [1 / 5, 7 / 5, 0, 3 / 6.5**0.5, 2 / 6.5**0.5], rtol=1e-6)

    def test_frames_of_zeros_can_count_as_lost(self, sluice, device):
        samples = 100 + gaussian((300, 45))
        samples[40:230], samples[:, :30] = 0, 0
        lost, stage = np.where(samples.any(1, keepdims=True), samples, np.nan), NORMALIZE | {"window": 100}
        expected = through(sluice, lost, stage)
        stage["zeros_are_lost"] = True
        np.testing.assert_array_equal(through(sluice, samples, stage, device=device), expected)
        report = sluice.run(pipeline(sluice.source(samples), [stage]), device=device).report
        assert report["stages"][0]["frames_of_zeros"] == 190

    def test_a_cluster_of_outliers_is_left_out_of_every_series(self, sluice):
        samples = gaussian((1000, 200))
        samples[500:580] = -8
        np.testing.assert_allclose(through(sluice, samples, NORMALIZE)[500], -8, atol=0.8)

    def test_rare_ones_among_zeros_are_the_noise(self, sluice):
        bits = (np.random.default_rng(3).random(3000) < 0.02).astype("uint8")
        assert through(sluice, bits, NORMALIZE).std() == pytest.approx(1)

    @pytest.mark.parametrize(
        ("keys", "cause"),
        [
            ({"window": 1}, "a single sample"),
            ({"window": 63}, "takes a window of 64"),
            ({"along": "freq"}, "freq"),
            ({"window": "2 s"}, "unit"),
        ],
    )
    def test_mistakes(self, sluice, keys, cause):
        assert cause in sluice.refusal(pipeline(sluice.source(gaussian(9)), [NORMALIZE | keys]))

    def test_a_frame_axis_that_is_too_short_is_refused(self, sluice):
        stages = [NORMALIZE | {"along": "channel"}]
        assert "set robust: false" in sluice.refusal(pipeline(sluice.source(gaussian((9, 31))), stages))


class TestDetrend:
    @pytest.mark.parametrize("shape", [(1000,), (500, 40)])
    def test_a_slope_goes_and_a_wide_pulse_stays_in_any_blocks(self, sluice, device, shape):
        pulse = np.zeros(shape, "float32")
        pulse[200:225], pulse[300] = 50, np.nan
        samples = (pulse.T + 0.01 * np.arange(shape[0])).T.astype("float32")
        stage = {"type": "detrend", "window": [20, "0.099 s", "1 ns"]}
        axes = [{"name": "time", "step": 1, "unit": "ms"}, "dm"][: len(shape)]
        found = through(sluice, samples, stage, axes=axes, device=device)
        np.testing.assert_allclose(found, pulse, atol=0.3)
        np.testing.assert_allclose(found[60:140], 0, atol=1e-6)
        np.testing.assert_array_equal(through(sluice, samples, stage, "--block", 1, axes=axes), found)

    def test_across_a_band_a_slope_goes_up_to_the_edges_and_tiny_values_survive(self, sluice, device):
        samples = np.outer([1e-50, -3e-50], np.arange(99.0))
        found = through(sluice, samples, {"type": "detrend", "along": "channel", "window": 33}, device=device)
        np.testing.assert_allclose(found[:, 1:-1], 0, atol=1e-62)
        np.testing.assert_allclose(found[:, -1], [1e-50, -3e-50])

    def test_a_window_too_short_for_a_median_is_refused(self, sluice):
        stages = [{"type": "detrend", "window": 10}]
        assert "11 samples or more" in sluice.refusal(pipeline(sluice.source(gaussian(99)), stages))


class TestClean:
    AXES = ("time", FREQ)

    def dropped(self, sluice, samples, keys, **settings):
        return np.isnan(through(sluice, samples, CLEAN | keys, axes=self.AXES, **settings))

    def test_masks_take_numbers_ranges_and_frequencies(self, sluice, device):
        keys = {"flag": 0, "mask": [1, [6, 4], ["1.49 GHz", "1.4891 GHz"], "1485.1 MHz"], "coarse_channel": 32}
        dropped = self.dropped(sluice, gaussian((3, 70)), keys, device=device)
        assert [np.flatnonzero(row).tolist() for row in dropped] == [[1, 4, 5, 6, 16, 20, 21, 22, 30, 48]] * 3

    def test_channels_keep_their_numbers_after_a_window_sum(self, sluice):
        stages = [{"type": "window_sum", "size": {"freq": 5}}, CLEAN | {"mask": [3, "1497 MHz"], "coarse_channel": 16}]
        found = made(sluice, sluice.source(gaussian((1, 12)), axes=self.AXES), stages, (1, 12))
        assert np.flatnonzero(np.isfinite(found)).tolist() == [2, 4, 5, 7, 9]

    def test_bad_channels_are_flagged_while_they_are_bad_and_counted(self, sluice, device):
        samples = gaussian((400, 50)) + np.linspace(0, 1, 50, dtype="float32")
        samples[:, 3] = 7
        samples[100:200, 10] *= 3
        samples[300:, 49] += 4
        expected = np.zeros(samples.shape, bool)
        expected[:, 3] = expected[100:200, 10] = expected[300:, 49] = True
        np.testing.assert_array_equal(self.dropped(sluice, samples, {"window": 100}, device=device), expected)
        assert self.dropped(sluice, samples, {"window": 100, "flag": 100}).sum() == 400

        stages = [CLEAN | {"window": 100, "clip": 5}]
        report = sluice.run(pipeline(sluice.source(samples), stages), "--block", 7, device=device).report["stages"][0]
        assert report["share_flagged"] == pytest.approx(expected.mean())
        assert report["share_clipped"] == pytest.approx(np.mean((np.abs(samples) > 5) & ~expected))

    def test_a_burst_in_all_channels_flags_none(self, sluice):
        samples = gaussian((200, 50))
        samples[50:60] += 30
        assert not self.dropped(sluice, samples, {"window": 100}).any()

    @pytest.mark.parametrize("channels", [9, 300])
    def test_clipping_then_zero_dm_over_the_channels_left(self, sluice, device, channels):
        samples = 3 * gaussian((20, 2, channels))
        expected = np.clip(samples, -4, 4)
        expected[..., 2] = np.nan
        stage = CLEAN | {"flag": 0, "clip": 4, "mask": [2]}
        np.testing.assert_array_equal(through(sluice, samples, stage, device=device).astype("float32"), expected)
        found = through(sluice, samples, stage | {"zero_dm": True}, "--block", 3, device=device)
        np.testing.assert_allclose(found, expected - np.nanmean(expected, -1, keepdims=True), atol=1e-6)

    @pytest.mark.parametrize(
        ("keys", "cause"),
        [
            ({"mask": [1400]}, "no channel 1400: axis 'freq' has 0 to 8. For a frequency, add its unit"),
            ({"mask": [[1, 2, 3]]}, "a range is two"),
            ({"mask": ["3 s"]}, "converts to 's'"),
            ({"window": 10}, "flags need 32 frames"),
            ({"window": 100, "flag": 0}, "no effect"),
        ],
    )
    def test_mistakes(self, sluice, keys, cause):
        assert cause in sluice.refusal(pipeline(sluice.source(gaussian((9, 9)), axes=self.AXES), [CLEAN | keys]))

    def test_a_mask_outside_the_band_is_noted(self, sluice):
        source = sluice.source(gaussian((9, 9)), axes=self.AXES)
        assert "outside the band" in sluice.run(pipeline(source, [CLEAN | {"mask": ["900 MHz"]}])).stderr

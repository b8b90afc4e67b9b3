"""boxcar, dedisperse, drift_search and cluster, each by itself."""

import numpy as np
import pytest
from streams import made, pipeline
from support import times

RANDOM = np.random.default_rng(11)
MILLISECONDS = {"name": "time", "step": 1, "unit": "ms"}


def integers(shape):
    """Their sums are exact in any order."""
    return RANDOM.integers(-50, 50, shape).astype("float32")


class TestBoxcar:
    @pytest.mark.parametrize("width", [2, 40])
    def test_sums_of_filtered_noise_are_in_sigmas(self, sluice, device, width):
        source = {"type": "simulate", "frames": 40000}
        stages = [{"type": "fir", "taps": [1, 2, 1]}, {"type": "normalize"}, {"type": "boxcar", "widths": [width]}]
        assert np.nanstd(made(sluice, source, stages, (40000,), device=device)) == pytest.approx(1, abs=0.06)

    @pytest.mark.parametrize(
        ("shape", "keys", "widths"),
        [
            ((400,), {"max_width": 100}, [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 100]),
            ((70, 3), {"widths": [23, 5]}, [5, 23]),
            ((30, 300), {"max_width": "6 ms"}, [1, 2, 3, 4, 6]),
        ],
    )
    def test_the_best_whole_window_without_a_nan(self, sluice, device, shape, keys, widths):
        samples = RANDOM.normal(0.3, 1, shape).astype("float32")
        samples[20] = np.nan
        ratios = np.full((len(widths), *shape), -np.inf)
        for ratio, width in zip(ratios, widths, strict=True):
            sums = np.lib.stride_tricks.sliding_window_view(samples, width, 0).sum(-1, float)
            ratio[width // 2 :][: len(sums)] = np.nan_to_num(sums / np.sqrt(width), nan=-np.inf)
        exists = np.isfinite(ratios.max(0))
        source = sluice.source(samples, axes=[MILLISECONDS, "dm"][: len(shape)])
        arguments = (sluice, source, [{"type": "boxcar", **keys}], shape)
        found = made(*arguments, device=device)
        np.testing.assert_allclose(found, np.where(exists, ratios.max(0), np.nan), rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(made(*arguments, "--block", 7), found)
        np.testing.assert_array_equal(
            made(*arguments, field="width")[exists], np.take(widths, ratios.argmax(0))[exists]
        )

    @pytest.mark.parametrize(("width", "height", "ratio"), [(1, 20, 20), (16, 4, 16), (4096, 1, 64)])
    def test_a_top_hat_gives_its_centre_width_and_ratio(self, sluice, device, width, height, ratio):
        samples = np.zeros(80000, "int8")
        samples[65000 : 65000 + width] = height
        stages = [{"type": "boxcar"}, {"type": "max_find", "span": "all"}]
        (best,) = sluice.run({"source": sluice.source(samples), "stages": stages}, device=device).candidates
        assert (best["index"]["time"], best["width"]) == (65000 + width // 2, width)
        assert best["value"] == ratio

    @pytest.mark.parametrize("block", [7, 40000])
    @pytest.mark.parametrize(
        ("detector", "field"),
        [
            ({"type": "max_find", "span": 50, "count": 3}, "width"),
            ({"type": "local_max"}, "width"),
            ({"type": "threshold", "above": 1}, "boxcar"),
            ({"type": "threshold", "above": 1, "along": "dm"}, "boxcar"),
            ({"type": "peaks", "distance": 9}, "width"),
            ({"type": "summits", "level": 0}, "width"),
        ],
    )
    def test_every_detector_reports_the_width_at_its_sample(self, sluice, device, detector, field, block):
        samples = RANDOM.normal(0, 1, (40000 if block > 7 else 300, 5)).astype("float32")
        # Width 4 covers frames i - 2 to i + 1, and the kernel adds them in pairs.
        padded = np.pad(samples, ((2, 1), (0, 0)), constant_values=np.nan)
        wide = ((padded[:-3] + padded[1:-2]) + (padded[2:-1] + padded[3:])) / 2
        source = sluice.source(samples, axes=["time", "dm"])
        stages = [{"type": "boxcar", "widths": [1, 4]}, detector]
        found = sluice.run({"source": source, "stages": stages}, "--block", block, device=device).candidates
        places = (times(found), [candidate["index"]["dm"] for candidate in found])
        assert [candidate[field] for candidate in found] == np.where(wide > samples, 4, 1)[places].tolist()
        np.testing.assert_array_equal(np.float32([c["value"] for c in found]), np.fmax(wide, samples)[places])
        assert {candidate[field] for candidate in found} == {1, 4}

    @pytest.mark.parametrize("cells", [1, 300])
    def test_groups_of_widths_have_their_own_best_and_their_own_maxima(self, sluice, device, cells):
        source = sluice.source(RANDOM.normal(0, 1, (30, cells)).astype("float32"))
        groups = [made(sluice, source, [{"type": "boxcar", "widths": w}], (30, cells)) for w in ([1, 2, 3], [4, 6])]
        split = {"type": "boxcar", "max_width": 6, "split": [1, 4, 99]}
        found = made(sluice, source, [split], (30, 2, cells), device=device)
        np.testing.assert_allclose(found, np.stack(groups, 1), rtol=1e-5)

        stages = [split, {"type": "max_find", "each": "scale"}]
        best = sluice.run({"source": source, "stages": stages}, "--block", 7, device=device).candidates
        assert [hit["value"] for hit in best] == [value for value in found.max(2).ravel() if not np.isnan(value)]
        stages[1]["each"] = "channel"
        assert "the first axis after time" in sluice.refusal({"source": source, "stages": stages})

    def test_widths_that_do_not_fit_are_skipped_with_a_note(self, sluice):
        result = sluice.run(pipeline(sluice.source(np.ones(7)), [{"type": "boxcar"}]))
        assert "boxcars of 8 frames and more are skipped: the input has 7" in result.stderr
        assert [candidate["width"] for candidate in result.candidates] == [1, 3, 4, 6, 6, 4, 2]
        assert sluice.run(pipeline(sluice.source(np.ones(7)), [{"type": "boxcar", "widths": 9}])).candidates == []


def band(start, step):
    return {"name": "freq", "start": start, "step": step, "unit": "MHz"}


def delays(freqs, dm, constant=4148.808):
    return np.round(constant * dm * (freqs**-2.0 - freqs.max() ** -2.0) / 1e-3).astype(int)


class TestDedisperse:
    def trials(self, sluice, keys, frames=3000):
        axes = [{"name": "time", "step": 1.26646875, "unit": "ms"}, band(1465, -1)]
        source = {"type": "simulate", "shape": [336], "frames": frames, "axes": axes}
        stages = [{"type": "dedisperse", **keys}, {"type": "threshold", "above": -1e9}]
        result = sluice.run({"source": source, "stages": stages})
        return sorted(candidate["coord"]["dm"] for candidate in result.candidates), result

    @pytest.mark.parametrize(("start", "step", "constant"), [(1500, -8, 4148.808), (1200, 8, 3000)])
    def test_each_trial_is_summed_to_its_own_last_whole_frame(self, sluice, device, start, step, constant):
        samples, dms, freqs = integers((300, 2, 37)), [0, 31.5, 200], start + step * np.arange(37)
        samples[100:104], samples[:, 1, 5] = np.nan, np.nan
        expected = np.full((300, 2, 3), np.nan)
        for trial, dm in enumerate(dms):
            shifts = delays(freqs, dm, constant)
            track = np.array([samples[shift:, :, c][: 300 - shifts.max()] for c, shift in enumerate(shifts)])
            counts = np.isfinite(track).sum(0)
            expected[: len(counts), :, trial] = np.nansum(track, 0) * np.sqrt(37 / np.where(counts, counts, np.nan))
        source = sluice.source(samples, axes=[MILLISECONDS, "beam", band(start, step)])
        stages = [{"type": "dedisperse", "dms": dms, "constant": constant}]
        found = made(sluice, source, stages, expected.shape, device=device)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
        np.testing.assert_array_equal(made(sluice, source, stages, expected.shape, "--block", 1), found)

    def test_subbands_keep_every_sample_within_two_frames_of_the_exact_track(self, sluice, device):
        freqs, samples = 1500 - 0.5 * np.arange(256), np.zeros((200, 256), "uint8")
        samples[40 + delays(freqs, 150), np.arange(256)] = 1
        source = sluice.source(samples, axes=[MILLISECONDS, band(1500, -0.5)])
        stage = {"type": "dedisperse", "dm_max": 300, "dm_step": 5}
        exact = made(sluice, source, [stage | {"exact": True}], (200, 61), device=device)
        quick = made(sluice, source, [stage], (200, 61), "--block", 17, device=device)
        assert exact[40, 30] == quick[39:42, 30].sum() == 256
        assert 0.6 * 256 < quick[40, 30] < 256
        np.testing.assert_array_equal(np.isnan(quick), np.isnan(exact))

    def test_channels_keep_their_frequencies_after_a_window_sum(self, sluice):
        samples, stage = integers((200, 12)), {"type": "dedisperse", "dms": 5}
        sums = np.lib.stride_tricks.sliding_window_view(samples, 5, 1).sum(-1)
        expected = made(sluice, sluice.source(sums, axes=[MILLISECONDS, band(480, -10)]), [stage], (200, 1))
        source = sluice.source(samples, axes=[MILLISECONDS, band(500, -10)])
        found = made(sluice, source, [{"type": "window_sum", "size": {"freq": 5}}, stage], (200, 1))
        np.testing.assert_array_equal(found, expected)

    def test_trials_are_heimdalls_at_its_tolerance(self, sluice):
        dms, _ = self.trials(sluice, {"tolerance": 1.25})
        assert (len(dms), dms[0], dms[-1]) == (208, 0, 1000)
        assert [dms[1], dms[130], dms[131]] == pytest.approx([2.977, 473.456, 478.559], rel=1e-3)

    def test_even_trials(self, sluice):
        assert self.trials(sluice, {"dm_min": 10, "dm_max": 20, "dm_step": 4}, 100)[0] == [10, 14, 18, 20]

    def test_a_count_of_trials_reads_in_full(self, sluice):
        source = {"type": "simulate", "shape": [4], "frames": 100, "axes": [MILLISECONDS, band(1500, -1)]}
        stages = [{"type": "dedisperse", "dm_max": 12344, "dm_step": 1}, {"type": "threshold", "above": 1e9}]
        summary = sluice.run({"source": source, "stages": stages}).stderr
        assert "trials 12,345\n" in summary
        assert "constant 4149\n" in summary
        assert "trials 12,345\n" in sluice("check", "pipeline.yaml", "--device", "cpu").stdout

    def test_trials_that_do_not_fit_are_skipped_with_a_note(self, sluice):
        dms, result = self.trials(sluice, {"dm_step": 40}, 100)
        assert dms == [0, 40, 80]
        assert "DMs from 120 on are skipped" in result.stderr
        assert self.trials(sluice, {"dms": 900}, 100)[0] == []

    @pytest.mark.parametrize(
        ("axes", "keys", "cause"),
        [
            ([MILLISECONDS, "freq"], {}, "with their frequencies"),
            (["time", band(1500, -1)], {}, "needs the sample time"),
            ([MILLISECONDS, band(2, -1)], {}, "positive frequencies"),
            ([MILLISECONDS, band(1500, -1)], {"dm_min": 2000}, "over dm_max"),
            ([MILLISECONDS, band(1500, -1)], {"dms": [1], "dm_max": 5}, "no effect"),
            ([MILLISECONDS, band(1500, -1)], {"dm_step": 1, "tolerance": 2}, "either"),
            ([MILLISECONDS, band(1500, -1)], {"dms": [1e15]}, "which no buffer holds"),
        ],
    )
    def test_mistakes(self, sluice, axes, keys, cause):
        source = {"type": "simulate", "shape": [8], "axes": axes}
        assert cause in sluice.refusal(pipeline(source, [{"type": "dedisperse", **keys}]))


class TestDriftSearch:
    """Frames of 1 s and channels of 1 Hz."""

    def run(self, sluice, samples, keys, *options, step=1, device="cpu"):
        axes = [{"name": "time", "step": 1, "unit": "s"}, {"name": "freq", "start": 5000, "step": step, "unit": "Hz"}]
        stages = [{"type": "drift_search", **keys}]
        return sluice.run({"source": sluice.source(samples, axes=axes), "stages": stages}, *options, device=device)

    def found(self, *arguments, **settings):
        hits = self.run(*arguments, **settings).candidates
        return [(hit["index"]["time"], hit["index"]["freq"], hit["coord"]["drift"], hit["value"]) for hit in hits]

    @staticmethod
    def path(start, drift, frames):
        return np.arange(frames), start + np.floor(drift * np.arange(frames) / (frames - 1) + 0.5).astype(int)

    @pytest.mark.parametrize(("frames", "step"), [(2, 1), (5, -1), (16, 1)])
    def test_short_paths_are_exact_in_both_directions_and_to_the_edges(self, sluice, device, frames, step):
        samples = np.zeros((frames, 900), "float32")
        paths = [(0, 7), (200, -31), (400, 0), (600, 23), (880, 19)]
        for start, drift in paths:
            samples[self.path(start, drift, frames)] = 30
        keys = {"max_drift": 40 / (frames - 1)}
        assert self.found(sluice, samples, keys, step=step, device=device) == [
            pytest.approx((0, start, step * drift / (frames - 1), 30 * frames**0.5)) for start, drift in paths
        ]

    def test_long_paths_stray_by_a_channel_at_most(self, sluice, device):
        samples = np.zeros((101, 3000), "float32")
        paths = [(300, -170), (1000, 37), (1700, -3), (2500, 111)]
        for start, drift in paths:
            for offset, height in ((-1, 1.99), (0, 2), (1, 1.99)):
                samples[self.path(start + offset, drift, 101)] = height
        assert self.found(sluice, samples, {"max_drift": 2}, device=device) == [
            pytest.approx((0, start, drift / 100, 2 * 101**0.5), abs=0.04) for start, drift in paths
        ]

    @pytest.mark.parametrize(("max_drift", "warns"), [(0.1, True), (0.2, False), (0, False)])
    def test_channels_too_wide_for_any_drift_give_a_warning(self, sluice, max_drift, warns):
        said = self.run(sluice, np.zeros((5, 50), "float32"), {"max_drift": max_drift}).stderr
        assert ("one step of drift is 0.25 Hz/s" in said) == warns

    def test_a_path_that_is_too_slow_does_not_hide_one_that_is_not(self, sluice):
        samples = np.zeros((4, 30), "float32")
        samples[:, 10] = [0, 200, 0, 0]
        samples[self.path(10, 3, 4)] = [0, 0, 20, 20]
        samples[[0, 0, 2], [9, 11, 9]] = -500  # so that no fast path gains from the 200
        keys = {"max_drift": 1, "above": 15}
        assert self.found(sluice, samples, keys) == [(0, 10, 0, 100)]
        assert self.found(sluice, samples, keys | {"min_drift": 0.9}) == [(0, 10, 1, 20)]

    def test_distance_is_in_channels_or_hertz(self, sluice):
        samples = np.zeros((4, 200), "float32")
        samples[:, [100, 104, 108]] = [9, 7, 8]
        keys = {"max_drift": 0, "distance": "10 Hz"}
        assert [hit[1] for hit in self.found(sluice, samples, keys, step=2)] == [100, 108]
        assert [hit[1] for hit in self.found(sluice, samples, keys | {"distance": 3}, step=2)] == [100, 104, 108]

    def test_spans_holes_and_a_short_last_span(self, sluice, device):
        samples = np.zeros((22, 50), "float32")
        samples[:, 20], samples[9:13] = 10, np.nan
        keys = {"span": 9, "max_drift": 0.2, "above": 15}
        expected = [pytest.approx((start, 20, 0, 10 * count**0.5)) for start, count in ((0, 9), (9, 5), (18, 4))]
        for block in (1, 100):
            assert self.found(sluice, samples, keys, "--block", block, device=device) == expected
        assert [hit["frames"] for hit in self.run(sluice, samples, keys).candidates] == [9, 9, 4]

    def test_drifts_and_spans_that_do_not_fit_are_cut_with_a_note(self, sluice):
        notes = self.run(sluice, np.zeros((5, 9), "float32"), {"span": 8}).stderr
        assert "the span is cut to the input's 5 frames" in notes
        assert "drifts over 2 Hz/s are skipped" in notes
        assert self.found(sluice, np.eye(1, 9, 4) * 11, {}) == [(0, 4, 0, 11)]

    def test_false_alarm_rate_counts_every_path(self, sluice):
        axes = [{"name": "time", "step": 1, "unit": "s"}, {"name": "freq", "step": 1, "unit": "Hz"}]
        source = {"type": "simulate", "shape": [4000], "frames": 1600, "axes": axes}
        stage = {"type": "drift_search", "span": 16, "max_drift": 1, "false_alarm_rate": 0.125}
        # Paths that share samples pass together, and are reported once.
        assert 100 < len(sluice.run({"source": source, "stages": [stage]}).candidates) < 230

    def test_an_endless_stream_needs_a_span(self, sluice):
        source = {"type": "simulate", "shape": [9], "axes": [MILLISECONDS, band(1500, -1)]}
        assert "no known end" in sluice.refusal({"source": source, "stages": [{"type": "drift_search"}]})
        del source["axes"]
        assert "a unit on both axes" in sluice.refusal({"source": source, "stages": [{"type": "drift_search"}]})


class TestCluster:
    def run(self, sluice, samples, keys, *options, detector=None):
        detector = (detector or {"type": "max_find", "above": 0, "count": 9}) | {"publish": False}
        stages = [detector, {"type": "cluster", **keys}]
        axes = ["time", {"name": "beam", "wrap": True}][: np.ndim(samples)]
        return sluice.run({"source": sluice.source(samples, axes=axes), "stages": stages}, *options).candidates

    def test_the_strongest_takes_its_neighbours_and_links_do_not_chain(self, sluice):
        samples = np.zeros(100, "int16")
        samples[[10, 14, 18, 22, 99]] = [9, 5, 7, 3, 1]
        for block in (1, 13, 100):
            events = self.run(sluice, samples, {}, "--block", block)
            assert [(e["index"]["time"], e["value"], e["members"], e["start"], e["end"]) for e in events] == [
                (10, 9, 2, 10, 14),
                (18, 7, 2, 18, 22),
                (99, 1, 1, 99, 99),
            ]
        assert times(self.run(sluice, samples, {"within": {"time": 20}})) == [10, 99]
        assert times(self.run(sluice, samples, {"widths": 0})) == [10, 14, 18, 22, 99]

    def test_other_axes_and_their_seams(self, sluice):
        samples = np.zeros((3, 8), "float32")
        samples[1, [0, 7, 3]] = [5, 4, 3]
        assert [event["members"] for event in self.run(sluice, samples, {})] == [2, 1]
        assert [event["members"] for event in self.run(sluice, samples, {"within": {"beam": 3}})] == [3]

    def test_negative_pulses(self, sluice):
        samples, runs = np.array([0, -5, 0, -9, 0]), {"type": "threshold", "below": 0}
        assert times(self.run(sluice, samples, {"polarity": "negative"}, detector=runs)) == [3]
        assert times(self.run(sluice, samples, {}, detector=runs)) == [1]

    def test_dense_candidates_give_the_same_events_in_any_blocks(self, sluice):
        samples = RANDOM.normal(-1, 1, (3000, 5)).astype("float32")
        events = self.run(sluice, samples, {"within": {"time": 40}})
        assert sum(event["members"] for event in events) == np.sum(samples > 0)
        for block in (1, 77):
            assert self.run(sluice, samples, {"within": {"time": 40}}, "--block", block) == events

    def test_it_reads_candidates_and_not_a_stream(self, sluice):
        stages = [{"type": "cluster"}]
        assert "put a detector before it" in sluice.refusal({"source": sluice.source(np.zeros(3)), "stages": stages})


def test_a_drift_search_after_a_boxcar_reports_no_width(sluice):
    """Its values are sums of samples with different widths."""
    source = {"type": "simulate", "shape": [32], "frames": 64}
    source["axes"] = [{"name": "time", "step": 1, "unit": "s"}, {"name": "freq", "step": 1, "unit": "Hz"}]
    stages = [{"type": "boxcar", "max_width": 4}, {"type": "drift_search", "span": 8, "max_drift": 1, "above": 1}]
    found = sluice.run({"source": source, "stages": stages}).candidates
    assert found
    assert not any("width" in candidate for candidate in found)

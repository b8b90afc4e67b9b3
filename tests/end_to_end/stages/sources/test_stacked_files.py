"""Files side by side, as channels."""

import json
import signal

import numpy as np
import pytest
from support import PIPELINES, assert_same_array, times
from telescope_files import dada, psrfits, sigproc

RAMP = np.arange(1, 41, dtype=np.uint8)
# One candidate for each sample of a single series, or for each record's last.
EACH_SAMPLE = {"type": "max_find", "count": 2}


def record(event, channel):
    return np.array([0, 0, 100 * (event % 100) + channel + 1], "<u2")


def wavedump(events, channel, tags=None):
    tags = [1000 * event % 2**31 for event in events] if tags is None else tags
    return b"".join(
        np.array([30, 31, 0, channel, event, tag], "<u4").tobytes() + record(event, channel).tobytes()
        for event, tag in zip(events, tags, strict=True)
    )


def fil(first, end, offset=0, **keys):
    return sigproc(RAMP[first:end, None] + offset, **{"tstart": 60000.5 + first / 86400e3} | keys)


def write(sluice, contents):
    suffix = {np.ndarray: ".npy"}
    return [sluice.write(f"part{n}{suffix.get(type(one), '')}", one) for n, one in enumerate(contents)]


def pipeline(sluice, contents, **keys):
    return {"source": {"type": "file", "path": write(sluice, contents), "stack": True, **keys}, "stages": [EACH_SAMPLE]}


def stacking(sluice, contents):
    """The arguments for `info` and `convert`."""
    names = write(sluice, contents)
    return names[0], "stack=true", f"path={json.dumps(names)}"


def pairs(result):
    """Each frame's number and its two values, in the order of the channels."""
    frames = {}
    for hit in result.candidates:
        frames.setdefault(hit["index"]["time"], [None, None])[hit["index"]["channel"]] = hit["value"]
    return frames


def assert_events(result, events):
    assert pairs(result) == {n: [record(event, 0)[2], record(event, 1)[2]] for n, event in enumerate(events)}
    assert [hit["event"] for hit in result.candidates[::2]] == list(events)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("u1", ()), ("i2", ()), ("f4", ()), ("c8", ()), ("u2", (3,)), ("f8", (2, 3))]
)
def test_files_become_an_axis_after_time(sluice, dtype, shape):
    files = np.random.default_rng(1).integers(0, 200, (3, 50, *shape)).astype(dtype)
    assert_same_array(sluice.read(*stacking(sluice, files)), np.stack(files, axis=1))


def test_files_longer_than_the_buffers_stay_in_step(sluice):
    files = np.random.default_rng(1).integers(0, 2**31, (2, 700_000), np.int32)
    assert_same_array(sluice.read(*stacking(sluice, files)), files.T)


def test_formats_can_be_mixed_and_packed_samples_stacked(sluice):
    series = RAMP.astype(np.int64)
    text = "\n".join(map(str, series + 50))
    assert_same_array(sluice.read(*stacking(sluice, [series, text])), np.stack([series, series + 50], 1))
    codes = np.random.default_rng(1).integers(0, 4, (2, 9, 8), np.uint8)
    assert_same_array(sluice.read(*stacking(sluice, [sigproc(one, nbits=2) for one in codes])), np.stack(codes, 1))


@pytest.mark.parametrize(
    ("contents", "axes"),
    [
        ([RAMP, RAMP], ["time", "channel"]),
        ([wavedump([0], 0), wavedump([0], 1)], ["time", "channel", "sample"]),
        ([RAMP[:, None], fil(0, 40)], ["time", "channel", "freq"]),
        ([RAMP[:, None], RAMP[:, None]], ["time", "channel", "subchannel"]),
        ([dada(RAMP), dada(RAMP)], ["time", "file", "pol", "channel"]),
    ],
    ids=["series", "records", "spectra", "channels", "voltages"],
)
def test_axis_names(sluice, contents, axes):
    rows = sluice.info(*stacking(sluice, contents))
    assert [key.removeprefix("axis ") for key in rows if key.startswith("axis ")] == axes
    assert rows[f"axis {axes[1]}"] == "2"


def test_only_metadata_that_all_share_is_kept(sluice):
    rows = sluice.info(*stacking(sluice, [wavedump([0], 0), wavedump([0], 1)]))
    assert (rows["board"], "channel" in rows) == ("31", False)


def test_inputs_inherit_the_stack_with_its_labels(sluice, device):
    axes = ["time", {"name": "pmt", "values": [7, 9]}, {"name": "sample", "step": 2, "unit": "ns"}]
    source = {"type": "file", "path": ["a", "b"], "stack": True, "axes": axes, "scale": {"factor": 2, "unit": "mV"}}
    stages = [{"type": "threshold", "above": ["402 mV", "402 mV"]}]
    first, second = write(sluice, [wavedump(range(3), 0), wavedump(range(3), 1)])
    arguments = {"source": source, "stages": stages}, "--input", first, "--input", second
    (hit,) = sluice.run(*arguments, "--block", 2, device=device).candidates
    assert (hit["index"], hit["coord"]) == ({"time": 2, "pmt": 1, "sample": 2}, {"pmt": 9, "sample": 4})
    assert (hit["value"], hit["event"], hit["timestamp"]) == (202, 2, 2000)
    assert "uint16 [time, pmt 2, sample 3]" in sluice("check", "pipeline.yaml", *arguments[1:]).stdout


def test_axes_of_an_unstacked_source_get_a_channel(sluice):
    first, second = write(sluice, [wavedump([1], 0), wavedump([1], 1)])
    result = sluice.run(PIPELINES / "pulses.yaml", "--input", first, "--input", second, "--set", "source.stack=true")
    assert [hit["index"] for hit in result.candidates] == [{"time": 0, "channel": n, "sample": 2} for n in (0, 1)]
    assert result.stderr.count("warning") == result.stderr.count("no coordinates for 'sample'") == 1


def test_a_stack_can_be_paced(sluice):
    result = sluice.run(pipeline(sluice, [RAMP, RAMP + 50], rate="200 Hz"))
    assert pairs(result) == {n: [n + 1, n + 51] for n in range(40)}
    assert result.report["wall_s"] >= 39 / 200


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (
            RAMP[:, None].astype(np.int16),
            "part1.npy: it holds int16 [time, channel 1], and cannot be stacked with uint8",
        ),
        (RAMP.reshape(20, 2), "part1.npy: it holds uint8 [time, channel 2], and cannot be stacked with"),
        (fil(0, 8, tsamp=0.002), "part1: it holds time from 0 in steps of 0.002 s"),
        (fil(0, 8, fch1=1400.0), "part1: it holds freq from 1400"),
        (fil(8, 16), "after 'part0', which has ended by then"),
    ],
    ids=["type", "shape", "period", "frequency", "time"],
)
def test_files_that_do_not_belong_together_are_refused(sluice, second, cause):
    assert cause in sluice.refusal(pipeline(sluice, [fil(0, 8), second]))


def test_too_many_axes_are_refused(sluice):
    assert "a frame has 8 axes" in sluice.refusal(pipeline(sluice, [np.zeros((1,) * 8)] * 2))


@pytest.mark.parametrize("block", [1, 64])
@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        ([0, 1, 2, 3, 4], [0, 1, 3, 4], [0, 1, 3, 4]),
        ([0, 2, 3, 5], [0, 1, 3, 4, 5], [0, 3, 5]),
        ([2, 3], [0, 1, 2, 3, 4, 5], [2, 3]),
        ([2**24 - 2, 2**24 - 1, 0, 1], [2**24 - 2, 1], [2**24 - 2, 1]),
        ([0, 1, 2, 0, 1, 2], [0, 1, 0, 1, 2], [0, 1, 0, 1, 2]),
    ],
    ids=["one missed", "each missed", "ends", "wrap", "reset"],
)
def test_records_are_matched_by_event_number(sluice, first, second, both, block):
    result = sluice.run(pipeline(sluice, [wavedump(first, 0), wavedump(second, 1)]), "--block", block)
    assert_events(result, both)
    assert result.report["source_incidents"] == {"unpaired_records": len(first) + len(second) - 2 * len(both)}
    assert result.stderr.count("Records that any file lacks are left out") == 1


def test_the_partner_of_a_cut_record_is_counted(sluice):
    result = sluice.run(pipeline(sluice, [wavedump(range(4), 0), wavedump(range(4), 1)[:-2]]))
    assert_events(result, range(3))
    assert result.report["source_incidents"] == {"damaged_files": 1, "unpaired_records": 1}
    assert "part1: it is cut off" in result.stderr
    assert "part0: its event 3 is not in 'part1'" in result.stderr


def test_a_repeated_record_costs_only_itself(sluice):
    result = sluice.run(pipeline(sluice, [wavedump(range(20), 0), wavedump([*range(11), *range(10, 20)], 1)]))
    assert_events(result, range(20))
    assert result.report["source_incidents"] == {"unpaired_records": 1}


@pytest.mark.parametrize("wild", [5000, 3])
def test_a_wild_event_number_stops_the_run(sluice, wild):
    result = sluice.run(
        pipeline(sluice, [wavedump(range(99), 0), wavedump([*range(10), wild, *range(11, 99)], 1)]), status=2
    )
    assert_events(result, range(10))
    assert "from frame 10 on, its event numbers do not pair" in result.stderr


def test_files_of_different_runs_stop_the_run(sluice):
    result = sluice.run(pipeline(sluice, [wavedump([0, 1], 0), wavedump([7, 8], 1)]), status=2)
    assert result.candidates == []
    assert "no event number is in it and in all" in result.stderr


def test_a_trigger_that_a_board_did_not_count_shows_in_its_time_tags(sluice):
    contents = [wavedump(range(4), 0), wavedump(range(4), 1, tags=[2, 999, 3000, 4000])]
    result = sluice.run(pipeline(sluice, contents), status=2)
    assert_events(result, [0, 1])
    assert "part1: its event 2 has time tag 3000, and that of 'part0' has 2000" in result.stderr
    assert_events(sluice.run(pipeline(sluice, contents, ignore_times=True)), range(4))
    own_clock = [contents[0], wavedump(range(4), 1, tags=[500, 1600, 2700, 3800])]
    assert_events(sluice.run(pipeline(sluice, own_clock)), range(4))


def test_a_jump_in_events_stops_a_stack_that_cannot_be_matched_by_them(sluice):
    plain = np.stack([record(event, 0) for event in range(5, 9)])
    result = sluice.run(pipeline(sluice, [plain, wavedump([5, 6, 8, 9], 1)]), status=2)
    assert_events(result, [5, 6])
    assert "part1: it has event 8 where 7 is due" in result.stderr


@pytest.mark.parametrize("piped", [False, True])
def test_what_is_left_of_a_longer_file_is_missing(sluice, piped):
    short = sluice.write("short", (RAMP[:30] + 50).tobytes())
    paths = ["-" if piped else sluice.write("long", RAMP.tobytes()), short]
    source = {"type": "file", "path": paths, "stack": True, "dtype": "uint8", "shape": []}
    result = sluice.run({"source": source, "stages": [EACH_SAMPLE]}, stdin=RAMP.tobytes() if piped else None)
    assert pairs(result) == {n: [n + 1, n + 51] for n in range(30)}
    assert (result.report["frames"]["missing"], result.report["source_incidents"]) == (10, {"unequal_files": 1})
    assert result.stderr.count("short: it ends") == 1


def test_files_are_matched_by_time_unless_told_not_to(sluice):
    contents = [fil(5, 20), fil(0, 17, offset=50)]
    result = sluice.run(pipeline(sluice, contents), "--block", 4)
    assert pairs(result) == {n: [n + 1, n + 51] for n in range(5, 17)}
    assert result.report["frames"]["missing"] == 8
    assert result.candidates[0]["mjd"] == pytest.approx(60000.5 + 5 / 86400e3, abs=1e-10)
    assert "part0: it begins 5.00 frames after 'part1'" in result.stderr
    assert pairs(sluice.run(pipeline(sluice, contents, ignore_times=True))) == {n: [n + 6, n + 51] for n in range(15)}


def test_a_gap_in_one_file_is_a_gap_in_all(sluice):
    def fits(firsts, offset):
        rows = np.stack([RAMP[first : first + 8, None, None] + offset for first in firsts])
        return psrfits(rows, columns={"OFFS_SUB": (np.array(firsts)[:, None] + 4) / 1000})

    result = sluice.run(pipeline(sluice, [fits([0, 16, 24, 32], 0), fits([0, 8, 16, 32], 50)]), "--block", 5)
    assert pairs(result) == {n: [n + 1, n + 51] for n in [*range(8), *range(16, 24), *range(32, 40)]}
    assert (result.report["frames"]["missing"], result.report["source_incidents"]) == (16, {})


def test_every_stacked_file_is_followed(sluice):
    whole = [fil(0, 20), fil(0, 20, offset=50)]
    process = sluice.start(pipeline(sluice, [whole[0][:-10], whole[1][:-5]], follow=True))
    for name, rest, lines in [("part0", whole[0][-10:], 20), ("part1", whole[1][-5:], 30)]:
        process.wait_for_lines(lines)
        with (sluice.folder / name).open("ab") as file:
            file.write(rest)
    process.wait_for_lines(40)
    process.popen.send_signal(signal.SIGINT)
    assert pairs(process.finish()) == {n: [n + 1, n + 51] for n in range(20)}


def test_recorded_coincidences_give_each_channel_its_known_pulses(sluice, detector_data, device):
    names = [f"wavedump_coincidence_wave{channel}.dat" for channel in (0, 1)]
    waveforms = json.loads((detector_data / "expected.json").read_text())["waveforms"]
    truths = [waveforms[name]["discriminator"] for name in names]
    # The reference's levels are inclusive.
    stage = {"type": "threshold", "above": [t["on"] - 1 for t in truths], "release": [t["off"] - 1 for t in truths]}
    source = {"type": "file", "path": [detector_data / name for name in names], "stack": True}
    result = sluice.run({"source": source, "stages": [stage]}, device=device)
    pulses = [[[] for _ in range(41)] for _ in names]
    for hit in result.candidates:
        pulses[hit["index"]["channel"]][hit["event"]].append([hit["start"], hit["start"] + hit["width"]])
    assert pulses == [truth["pulses"] for truth in truths]
    assert times(result.candidates) == [hit["event"] for hit in result.candidates]
    assert result.report["source_incidents"] == {}

import enum
import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from package import ENVIRONMENT, api, assert_same_candidates, rows_of
from support import EVERY_FRAME, PATIENCE, PIPELINES, wait_until, wavedump_bytes

PULSES = {"stages": [{"name": "pulse", "type": "threshold", "above": 5}]}
SERIES = np.array([0, 7, 9, 0, 0, 6, 0], np.int16)
ENDLESS = {"source": {"type": "simulate", "rate": "1kHz", "baseline": 100}, "stages": [EVERY_FRAME]}


@pytest.mark.parametrize("name", ["jets", "menu", "pulses", "coincidence", "frb", "spectral-lines", "scan"])
def test_columns_hold_what_the_command_writes(sluice, name):
    printed = sluice.run(PIPELINES / f"{name}.yaml", "--output", "-")
    candidates, report = api.run(name, device="cpu")
    assert_same_candidates(candidates, printed.candidates)
    assert (report["frames"], report["candidates"]) == (printed.report["frames"], printed.report["candidates"])


def test_an_array_gives_what_its_file_does(sluice, device):
    towers = np.random.default_rng(1).poisson(9, (700, 78, 64)).astype(np.uint16)
    printed = sluice.run(PIPELINES / "jets.yaml", "--input", sluice.write("t.npy", towers), "--set=jet.above=70 GeV")
    for block in (None, 7):
        found = api.run("jets", towers, set={"jet.above": "70 GeV"}, device=device, block=block)
        assert_same_candidates(found.candidates, printed.candidates)
        assert found.report["device"] == device


def test_a_pipeline_is_a_dict_text_or_a_path(tmp_path):
    text = "stages:\n  - {name: pulse, type: threshold, above: 5}\n"
    (tmp_path / "p.yaml").write_text(text)
    for pipeline in (PULSES, text, json.dumps(PULSES), tmp_path / "p.yaml", str(tmp_path / "p.yaml")):
        candidates = api.run(pipeline, SERIES).candidates
        assert {name: column.tolist() for name, column in candidates.items()} == {
            "stage": ["pulse", "pulse"],
            "index.time": [2, 5],
            "value": [9, 6],
            "start": [1, 5],
            "width": [2, 1],
            "area": [16, 6],
        }
        assert candidates["value"].dtype == np.int64


@pytest.mark.parametrize(
    "data",
    [
        SERIES.tolist(),
        SERIES.astype(">i4"),
        SERIES.astype(np.float16),
        np.repeat(SERIES, 2)[::2],
        np.frombuffer(b"\0" + SERIES.tobytes(), np.int16, offset=1),
        np.ma.array([0, 7, 9, 0, 99, 6, 0], mask=[0, 0, 0, 0, 1, 0, 0]),
    ],
    ids=["list", "big-endian", "half", "strided", "unaligned-read-only", "masked"],
)
def test_arrays_of_any_layout(data):
    assert api.run(PULSES, data).candidates["area"].tolist() == [16, 6]


def test_complex_arrays():
    tone = np.exp(2j * np.pi * np.arange(256) * 5 / 64).astype(np.complex64)
    stages = [{"type": "spectrum", "length": 64}, {"type": "max_find"}]
    assert api.run({"stages": stages}, tone, device="cpu").candidates["index.freq"].tolist() == [32 + 5] * 4


def test_files_keep_their_labels(sluice):
    records = np.zeros((3, 8), np.uint16)
    records[1:, 4] = 9
    path = sluice.folder / sluice.write("wave0.dat", wavedump_bytes(records, first_event=40))
    candidates = api.run(PULSES, path).candidates
    assert (candidates["event"].tolist(), candidates["timestamp"].tolist()) == ([41, 42], [41000, 42000])


def test_no_value_is_rounded_to_share_a_column():
    large = 2**63 + 1
    stages = [
        {"name": "pulse", "type": "threshold", "above": 0},
        {"name": "top", "type": "max_find", "input": "source", "above": 0},
    ]
    rows = rows_of(api.run({"stages": stages}, np.array([0, large, large, 0], np.uint64)).candidates)
    assert [(row["stage"], row["value"], row.get("area")) for row in rows] == [
        ("top", large, None), ("top", large, None), ("pulse", large, 2 * large),
    ]  # fmt: skip


def test_an_empty_array_is_refused():
    with pytest.raises(api.InputError, match="no frames"):
        api.run(PULSES, SERIES[:0])


def test_no_candidates_still_have_their_columns():
    candidates = api.run(PULSES, SERIES[:1]).candidates
    assert list(candidates) == ["stage", "index.time", "value", "start", "width", "area"]
    assert rows_of(candidates) == []


def test_axes_and_scale_label_an_array():
    axes = [{"name": "time", "step": np.float64(0.1), "unit": "us"}]
    found = api.run(PULSES, SERIES, axes=axes, scale={"factor": 2, "unit": "mV"}, set={"pulse.above": "15 mV"})
    assert found.candidates["coord.time"].tolist() == [0.2]


def test_sinks_and_services_are_used_only_on_request(tmp_path, network):
    address = network.address()
    pipeline = PULSES | {"sinks": [{"type": "file", "path": tmp_path / "out.jsonl"}], "run": {"control": address}}
    with api.feed(pipeline, "int16", ()):
        assert list(tmp_path.iterdir()) == list(network.folder.iterdir()) == []
    with api.feed(pipeline, "int16", (), publish=True) as running:
        assert len(list(network.folder.iterdir())) == 1
        running.push(SERIES)
    assert_same_candidates(running.take(), [json.loads(line) for line in (tmp_path / "out.jsonl").open()])


def test_a_recording_of_an_array_replays(sluice):
    found = api.run(PULSES, SERIES, record=sluice.folder / "a.rec")
    assert_same_candidates(found.candidates, sluice("replay", "a.rec").candidates)


@pytest.mark.parametrize(
    ("pipeline", "data", "message"),
    [
        ({"stages": [EVERY_FRAME, {"type": "treshold"}]}, SERIES, r"^stages\[1\]: .*'threshold'"),
        ("stages:\n- {type: peaks, hieght: 3}", SERIES, r"^pipeline:2: .*'height'"),
        ("jest", SERIES, "'jets'"),
        (PULSES, None, "no 'source'"),
        (PULSES, "absent.npy", "absent.npy"),
        (PULSES, np.array(["a"]), "array of numbers"),
        (PULSES, 3, "single number"),
        (PULSES, np.zeros((3, 0)), "data"),
        (7, SERIES, "a pipeline is"),
        ({"stages": [{"type": "threshold", "above": object()}]}, SERIES, "cannot be a setting"),
    ],
)
def test_mistakes_name_their_cause(pipeline, data, message):
    with pytest.raises(api.InputError, match=message):
        api.run(pipeline, data)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="'devise'"):
        api.run(PULSES, SERIES, devise="cpu")


def test_warnings_point_at_the_caller():
    with pytest.warns(api.SluiceWarning, match="no detector publishes") as caught:
        api.run(PULSES, SERIES, set={"pulse.publish": False})
    assert caught[0].filename == __file__


def test_a_failure_keeps_the_report():
    with pytest.raises(api.RunError, match="budget") as caught:
        api.run(ENDLESS, set={"run.budget": "1ns", "run.on_miss": "fail"}, device="cpu")
    assert caught.value.result.report["outcome"] == "budget_broken"


def test_a_run_in_the_background_is_read_as_it_goes():
    with api.start(ENDLESS, device="cpu") as running:
        first = next(iter(running))
        rest, report = running.stop()
    times = np.concatenate([first["index.time"], rest["index.time"]])
    assert times.tolist() == list(range(report["frames"]["processed"]))


def test_other_threads_run_while_it_waits(network):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}

    def send():
        wait_until(lambda: list(network.folder.iterdir()), "the source")
        sender = network.sender(address)
        sender.send(SERIES)
        sender.end()

    thread = threading.Thread(target=send)
    thread.start()
    assert api.run(PULSES | {"source": source}, device="cpu").candidates["area"].tolist() == [16, 6]
    thread.join()


CALLS = {
    "run": "sluice.run({'source': {'type': 'simulate'}, 'stages': [{'type': 'threshold', 'above': 99}]}, device='cpu')",
    "take": "sluice.feed('pulses', axes=['time', 'sample'], device='cpu').take(None)",
    "subscriber": "sluice.Subscriber('ipc://nobody').receive()",
    "tune": "sluice.tune('pulses', vary={'pulse.above': [900]}, set={'source.frames': 10**12}, device='cpu')",
    "find_peaks": "while True: sluice.find_peaks(np.arange(4e6) * (np.arange(4e6) % 2), prominence=1, device='cpu')",
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_ctrl_c_ends_a_call_and_not_the_interpreter(tmp_path, call):
    script = f"""
import os, signal, threading, numpy as np, sluice
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, (os.getpid(), {signal.SIGINT:d})).start()
try:
    {call}
except KeyboardInterrupt:
    print(sluice.find_peaks([0, 1, 0])[0])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=ENVIRONMENT, cwd=tmp_path, capture_output=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"[1]\n", b"")


def test_the_interpreter_exits_with_a_run_going():
    script = "import sluice; running = sluice.feed('pulses', axes=['time', 'sample'], device='cpu')"
    done = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_forked_child_leaves_the_run_to_its_parent(network):
    script = f"""
import os, signal, sys, numpy, sluice
subscriber = sluice.Subscriber("{network.address()}")
with subscriber, sluice.feed({PULSES}, "int16", (), device="cpu") as running:
    if os.fork() == 0:
        signal.alarm({int(PATIENCE)} // 2)
        for use in (running.take, subscriber.receive):
            try:
                use()
            except sluice.RunError as error:
                print("forked child" in str(error))
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    running.push(numpy.int16([0, 9, 0]))
    print(running.finish().candidates["value"])
"""
    done = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout.split()) == (0, [b"True", b"True", b"7", b"[9]"])


def test_a_daemon_thread_may_be_waiting_at_the_exit():
    script = f"""
import threading, time, sluice
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # so that the thread wakes while the interpreter is closing
lingers = Lingers()
running = sluice.start({ENDLESS}, device="cpu")
threading.Thread(target=running.finish, daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_other_holders_of_samples_are_taken():
    class OnlyDLPack:
        def __dlpack__(self, **options):
            return SERIES.__dlpack__(**options)

        def __dlpack_device__(self):
            return SERIES.__dlpack_device__()

    nullable = pd.Series(SERIES, dtype="Int16")
    for data in (OnlyDLPack(), nullable, nullable.mask(nullable == 0)):
        assert api.run(PULSES, data).candidates["value"].tolist() == [9, 6]


def test_slips_in_the_arguments_are_named():
    with pytest.raises(api.InputError, match="give one of them: a, b"):
        api.run(PULSES, {"a": SERIES, "b": SERIES})
    with pytest.raises(api.InputError, match="settings are a dict"):
        api.run(PULSES, SERIES, set=["pulse.above=3"])
    with pytest.raises(api.InputError, match="its own shape"):
        api.run(PULSES, SERIES, set={"source.shape": [2]})
    with pytest.warns(api.SluiceWarning, match="simulation"), pytest.raises(api.InputError, match="source's scale"):
        api.run("jets", np.zeros((1, 78, 72), np.uint16))


@pytest.mark.parametrize(("kind", "number", "cause"), [("rocm", 0, "DLPack device 10"), ("cuda", 1, "on GPU 1")])
def test_an_array_on_another_device_is_refused(kind, number, cause):
    class Elsewhere:
        def __dlpack_device__(self):
            return enum.IntEnum("Kind", {"cuda": 2, "rocm": 10})[kind], number  # as PyTorch gives it

    with pytest.raises(api.InputError, match=cause):
        api.run(PULSES, Elsewhere())


@pytest.mark.parametrize(
    ("shape", "axes", "seconds"),
    [
        ((30000,), [{"name": "time", "step": 1, "unit": "s"}], 29900),
        ((150, 200), ["time", {"name": "sample", "step": 1, "unit": "s"}], 15000),
    ],
)
def test_what_a_filter_leaves_out_is_no_live_time_and_holds_no_signal(shape, axes, seconds):
    samples = np.random.default_rng(3).normal(0, 10, shape).astype("f4")
    stages = [{"type": "fir", "taps": [1] + [0] * 100}, {"name": "hit", "type": "threshold", "above": 100}]
    pipeline = {"source": {"axes": axes}, "stages": stages}
    results = api.tune(pipeline, samples, vary={"hit.above": [100]}, inject="pulses", amplitude=[1000]).results
    assert (results["live_time_s"][0], results["efficiency"][0]) == (seconds, 1)

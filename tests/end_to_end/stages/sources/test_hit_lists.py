"""Lists of hits from files and from the network, against a plain model of coincidences."""

import json
import socket
import struct

import h5py
import numpy as np
import pytest
import zmq
from caen_files import compass_record
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from hit_lists import KEYS, LOCAL, RECORD, from_file, plain_coincidences, random_hits
from support import of_stage

LIVE = KEYS | {"row": {name: RECORD[name].name for name in RECORD.names}, "disorder": 0}
EACH = {"name": "each", "type": "select", "where": "value > 0"}


def coincidences_in(result):
    return sorted(
        (*line["index"].values(), line["value"], line["hits"]) for line in of_stage(result.candidates, "local")
    )


def hits_in(result):
    return sorted((*line["index"].values(), line["value"]) for line in of_stage(result.candidates, "each"))


def as_text(hits, delimiter=","):
    return "\n".join(delimiter.join(map(str, row)) for row in [hits.dtype.names, *hits.tolist()]) + "\n"


def save(sluice, hits, form):
    path, columns = sluice.folder / f"hits.{form}", {name: hits[name] for name in hits.dtype.names}
    if form == "csv":
        path.write_text(as_text(hits))
    elif form == "txt":
        path.write_text("\ufeff" + as_text(hits, ";").replace(".", ",").replace("\n", "\r\n"))
    elif form == "npy":
        np.save(path, hits.astype(hits.dtype.newbyteorder(">")))
    elif form == "npz":
        np.savez_compressed(path, **columns)
    else:
        with h5py.File(path, "w") as file:
            file.update({"hits": hits} if form == "h5" else {f"run/{name}": column for name, column in columns.items()})
    return str(path)


@pytest.mark.parametrize("form", ["csv", "txt", "npy", "npz", "h5", "hdf5"])
def test_each_format_gives_the_same_coincidences_in_any_order(sluice, form):
    hits = random_hits(5000)
    result = sluice.run(from_file(save(sluice, np.random.default_rng(2).permutation(hits), form), LOCAL))
    assert coincidences_in(result) == plain_coincidences(hits) != []


@pytest.mark.parametrize("fold", [1, 2, 3])
def test_the_block_size_changes_no_byte(sluice, fold):
    hits = random_hits(3000)
    pipeline = from_file(save(sluice, hits, "npy"), LOCAL | {"fold": fold})
    usual = sluice.run(pipeline)
    assert coincidences_in(usual) == plain_coincidences(hits, fold)
    assert {sluice.run(pipeline, "--block", block).stdout for block in (1, 77)} == {usual.stdout}


def test_a_veto_holds_only_in_its_own_module(sluice):
    rows = [(100, 0, 0, 1), (101, 0, 1, 1), (102, 1, 0, 1), (103, 1, 1, 1), (105, 1, 3, 1), (999, 2, 2, 1)]
    result = sluice.run(from_file(save(sluice, np.array(rows, RECORD), "npy"), LOCAL | {"veto": 3}))
    assert coincidences_in(result) == []  # the stream begins at its first hit, so the veto is blind there
    rows.insert(0, (0, 4, 0, 1))
    assert coincidences_in(sluice.run(from_file(save(sluice, np.array(rows, RECORD), "npy"), LOCAL | {"veto": 3}))) == [
        (100, 0, 0, 2, 2)
    ]


def test_other_columns_become_fields(sluice):
    path = sluice.write("hits.csv", "t,dom,pmt,tot,charge,note\n5,1,2,3,0.5,ok\n")
    (hit,) = sluice.run(from_file(path, EACH)).candidates
    assert hit == {"stage": "each", "index": {"time": 5, "module": 1, "pmt": 2}, "value": 3, "charge": 0.5}


def test_files_merge_by_time_with_offsets(sluice):
    hits = random_hits(4000)
    parts = [hits[hits["dom"] < 2].copy(), hits[hits["dom"] >= 2].copy()]
    parts[1]["t"] -= 12345
    paths = [sluice.write(f"{number}.csv", as_text(part)) for number, part in enumerate(parts)]
    result = sluice.run(from_file(paths, EACH, offsets=[0, 12345]))
    assert hits_in(result) == sorted(hits.tolist())
    assert [line["index"]["time"] for line in result.candidates] == hits["t"].tolist()


def test_a_counter_that_wraps_and_a_hit_that_is_late(sluice):
    ticks = [900, 1010, 995, 1500, 1200, 1900, 2100]
    rows = np.array([(tick % 1000, 0, 0, 1) for tick in ticks], RECORD)
    result = sluice.run(from_file(save(sluice, rows, "npy"), EACH, wrap=1000, disorder=50))
    assert [hit[0] for hit in hits_in(result)] == sorted(set(ticks) - {1200})
    assert result.report["source_incidents"] == {"late_hits": 1}


def test_times_in_seconds_need_a_resolution(sluice):
    pipeline = from_file(sluice.write("hits.csv", "t,dom,pmt,tot\n0.25,0,0,1\n1.000000003,0,1,1\n"), EACH)
    assert "'resolution'" in sluice.refusal(pipeline)
    assert [hit[0] for hit in hits_in(sluice.run(pipeline, "--set=source.resolution=1e-9"))] == [250000000, 1000000003]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,dom,pmt,tot\n1,0,0,1\n2,0,4,1\n", "in hit 2, 'pmt' is 4"),
        ("t,dom,pmt,tot\n-1,0,0,1\n", "'offsets'"),
        ("time,dom,pmt,tot\n1,0,0,1\n", "unknown column 't'"),
    ],
)
def test_a_wrong_table_is_refused(sluice, text, cause):
    assert cause in sluice.refusal(from_file(sluice.write("hits.csv", text), EACH))


def test_a_stage_that_needs_samples_is_refused(sluice):
    path = save(sluice, random_hits(9), "npy")
    assert "candidates" in sluice.refusal(from_file(path, {"type": "threshold", "above": 1}))


def test_two_channels_of_a_compass_file_coincide(sluice):
    records = [(0, 1000, 70), (3, 1500, 80), (0, 9 * 10**12, 90)]
    content = b"".join(compass_record(1, channel, time, board=1, energy=energy) for channel, time, energy in records)
    source = {"type": "file", "path": sluice.write("run.bin", struct.pack("<H", 0xCAE1) + content), "shape": [2, 8]}
    source["hits"] = {"time": "timetag", "board": "board", "channel": "channel", "value": "energy"}
    pair = {"name": "local", "type": "coincidence", "window": "2 ns", "per": "board", "input": "source"}
    result = sluice.run({"source": source, "stages": [EACH, pair]})
    assert hits_in(result) == [(time, 1, channel, energy) for channel, time, energy in records]
    assert coincidences_in(result) == [(1000, 1, 0, 2, 2)]


def test_a_recording_replays_and_is_an_input(sluice):
    pipeline = from_file(save(sluice, random_hits(20000), "npy"), LOCAL)
    first = sluice.run(pipeline, "--record", "hits.rec")
    assert (
        sluice("replay", "hits.rec").stdout == sluice.run(pipeline, "--input", "hits.rec").stdout == first.stdout != ""
    )


def test_a_killed_run_resumes(sluice):
    tracks = {"type": "group", "input": "source", "within": {"time": 8}, "min_size": 3}
    pipeline = from_file(save(sluice, random_hits(400000), "npy"), LOCAL, tracks) | {"run": {"block": 3}}
    whole = sluice.run(pipeline)
    process = sluice.start(pipeline, *CHECKPOINTED)
    wait_for_checkpoints(sluice, process, 3)
    process.popen.kill()
    process.popen.wait()
    assert sluice.run(pipeline, *CHECKPOINTED).report["resumed_at"] > 0
    assert (sluice.folder / "out.jsonl").read_text() == whole.stdout


def test_zmq_senders_merge_and_a_repeat_counts_once(sluice, network):
    hits, address = random_hits(3000), network.address()
    process = sluice.start(
        {"source": {"type": "zmq", "bind": address, "senders": 2, "wait": "60 s", **LIVE}, "stages": [LOCAL]}
    )
    sender = network.socket(zmq.PUSH)
    sender.connect(address)
    for number, own in enumerate([hits[hits["pmt"] < 2], hits[hits["pmt"] >= 2]]):
        parts = np.array_split(own, 9)
        for serial in [0, 1, 2, 2, *range(3, 9)]:
            sender.send_multipart([struct.pack("<II", serial, number), parts[serial].tobytes()])
        sender.send_multipart([struct.pack("<II", 9, number), b""])
    result = process.finish()
    assert coincidences_in(result) == plain_coincidences(hits)
    assert result.report["source_incidents"] == {"repeated_messages": 2}


def test_udp_counts_a_lost_packet_and_a_stray_hit(sluice, network):
    hits, port = random_hits(100), int(network.free_port().rsplit(":")[-1])
    hits["pmt"][99] = 4
    pipeline = {"source": {"type": "udp", "bind": f"udp://127.0.0.1:{port}", **LIVE}, "stages": [EACH]}
    process = sluice.start(pipeline)
    process.wait_until(lambda: f":{port:04X} " in open("/proc/net/udp").read(), "its socket")  # noqa: SIM115
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for serial in (0, 1, 3, 4):
            sender.sendto(struct.pack("<II", serial, 0) + hits[25 * serial :][:25].tobytes(), ("127.0.0.1", port))
    result = process.finish()
    assert hits_in(result) == sorted(np.delete(hits[:99], range(50, 75)).tolist())
    assert result.report["source_incidents"] == {"missing_packets": 1, "stray_hits": 1}


@pytest.mark.parametrize("fold", ["2", "3", "4"])
def test_coincidences_in_the_modules_of_km3net(sluice, hits_data, fold):
    expected = json.loads((hits_data / "expected.json").read_text())["km3net_hits.csv.gz"]
    axes = [{"name": "time", "step": 1, "unit": "ns"}, "module", "pmt"]
    local = LOCAL | {"window": "20 ns", "across": "pmt", "fold": int(fold), "publish": False}
    result = sluice.run(from_file(str(hits_data / "km3net_hits.csv.gz"), local, EACH, shape=[69, 31], axes=axes))
    assert len(result.candidates) == expected["coincidences_by_fold"][fold]


def test_a_faulty_table_draws_one_mistake_only(sluice):
    path = sluice.write("hits.csv", "t,dom,pmt,tot\n1,0,0,5\n2,0,1,n/a\n")
    (mistake,) = sluice.refusal(from_file(str(path), EACH)).splitlines()
    assert "line 3, column 'tot'" in mistake

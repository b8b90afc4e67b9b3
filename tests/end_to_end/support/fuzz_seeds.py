"""Small good inputs for each fuzz target. The files of targets in tests/fuzz say what an input's parts are."""

import gzip
import io
import json
import struct
import subprocess

import h5py
import numpy as np
import zmq
from caen_files import compass_record, wavedump_text
from chirp_reference import USUAL
from milkyway_models import MODEL, STARS
from milkyway_reference import line_form, star_text, table_form
from recordings import CHANGE, DESCRIPTION, END, FRAMES, HEADER, MARKER, OBSERVATION
from scan_reference import FILES, STUDY
from support import PIPELINES, ROOT, wavedump_bytes
from telescope_files import dada, guppi_block, psrfits, sigmf_meta, sigproc, vdif_frame
from work_units import work_unit

FIXTURES = ROOT / "tests/fixtures"
CANDIDATES = b"".join((FIXTURES / "version1.jsonl").read_bytes().splitlines(True)[:6])
TABLE = "# a comment\ntime,a,b\n0,1.5,2\n1,-3e2,4\n2,5,6\n"


def parts(*contents):
    return b"\n~part~\n".join(one.encode() if isinstance(one, str) else bytes(one) for one in contents)


def ramp(*shape, dtype="u1"):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def save_hdf5(file, name, samples, attributes=(), kind=None, **layout):
    with h5py.File(file, "w") as opened:
        opened.create_dataset(name, data=samples, **layout).attrs.update(attributes)
        if kind:
            opened.attrs["CLASS"] = np.bytes_(kind)


def hdf5_seeds():
    band = {"tsamp": 0.001, "tstart": 60000.5, "fch1": 1500.0, "foff": -2.0, "src_raj": 1.5, "src_dej": -20.0}
    strain = {"Xspacing": 0.25, "Xstart": 1126259446, "Xlabel": "GPS time", "Xunits": "second"}
    return [
        saved(save_hdf5, "data", ramp(4, 2, 3, dtype="f4"), band, "FILTERBANK", chunks=(2, 1, 3), compression="gzip"),
        saved(save_hdf5, "strain/Strain", ramp(9, dtype="f8"), strain),
        saved(save_hdf5, "a", ramp(3, 2, dtype="c8")),
    ]


def psrfits_seeds():
    scales = {name: np.ones((2, 4), "f4") for name in ("DAT_SCL", "DAT_OFFS", "DAT_WTS")}
    gap = {"OFFS_SUB": np.array([[0.001], [0.007]])}
    return [
        psrfits(ramp(2, 2, 2, 4), columns=scales, ZERO_OFF=0.5, NSUBOFFS=1),
        psrfits(ramp(2, 2, 1, 4) % 4, 2, {"OBSFREQ": 1400.0}, gap | {"DAT_FREQ": None}, CHAN_BW=1.0, NSTOT=3),
        psrfits(ramp(2, 2, 1, 4, dtype="i2"), 16),
    ]


def dada_seeds():
    keys = {"HDR_SIZE": 512, "NCHAN": 2, "NPOL": 2, "FREQ": 1400, "BW": -16, "OBS_OFFSET": 64, "OBS_OVERLAP": 8}
    return [
        dada(ramp(64), NDIM=2, ORDER="TFP", **keys),
        dada(ramp(64), ORDER="FTP", RESOLUTION=16, PICOSECONDS=5, **keys),
        dada(ramp(64), STATE="PPQQ", NBIT=16, ORDER="TPF", UTC_START=None, MJD_START=60000.5, **keys),
    ]


def guppi_seeds():
    samples = ramp(8, 2, 2, 2, dtype="i1")
    return [
        b"".join(guppi_block(samples, PKTIDX=index) for index in (0, 2, 6)),
        b"".join(guppi_block(samples, PKTIDX=index, NBITS=2, OVERLAP=4, NANTS=2, PIPERBLK=1) for index in (0, 1)),
        guppi_block(samples, PKTFMT="SIMPLE", DIRECTIO=1, NBITS=4, OBSBW=-4.0),
    ]


def vdif_seeds():
    places = [(number, thread) for number in (0, 1, 3, 2) for thread in (0, 1)]
    return [
        b"".join(vdif_frame(ramp(40, 4) % 4, 2, *place, khz=1) for place in places),
        b"".join(vdif_frame(ramp(2, 1, 2), 16, turn % 2, second=turn // 2, legacy=True) for turn in range(6)),
    ]


def sigmf_seeds():
    times = [{"sample_start": 4 * n, "datetime": f"2024-01-31T23:59:0{n}.5Z", "frequency": 1e9} for n in range(2)]
    indices = [{"sample_start": 2 + 4 * n, "global_index": 9 * n, "header_bytes": 2} for n in range(2)]
    return [
        parts(sigmf_meta("ci16_be", times), "", ramp(32)),
        parts(sigmf_meta("ru8", indices, num_channels=2, offset=2, trailing_bytes=2), "", ramp(32)),
    ]


def satscan_seeds():
    def study(**keys):
        text = "[Input]\n" + "".join(f"{key}={value}\n" for key, value in (STUDY | keys).items())
        return parts(text, "", FILES["geo"], FILES["cas"], FILES["pop"], FILES["cas"], "0 0\n2 2\n")

    return [
        study(MaxTemporalSize=50, MonteCarloReps=9, TimeAggregationLength=1),
        study(ModelType=1, ControlFile="study.ctl", UseGridFile="y", GridFile="study.grd", CoordinatesType=1),
        study(ModelType=2, AnalysisType=4, EndDate="2020/6/30", TimeAggregationUnits=2),
    ]


def compass_run(word):
    records = [
        compass_record(word, 0, 10 * number, [1, 2, number], flags=flags) for number, flags in enumerate([0, 8, 1])
    ]
    return struct.pack("<H", word) + b"".join(records)


def record(kind, payload=b"", first=0, frames=0):
    """With no checksums: the target puts them in."""
    header = HEADER.pack(MARKER, kind, 0, 0, first, frames, 0, 0, 0, len(payload), 0, 0)
    return header + payload + bytes(-len(payload) % 8)


def packed_recording(old="", new=""):
    """With `new` for `old` in its JSON."""

    def text(content):
        return json.dumps(content).replace(old, new).encode() + b" " * 32

    coordinate = {"start": 0, "step": "inf", "unit": "MHz", "values": [1, 2, 4, 8]}
    axes = [{"name": "time", "length": 9, "wrap": False}]
    axes += [{"name": "freq", "length": 4, "wrap": False, "coordinate": coordinate}]
    stream = {"dtype": "int8", "complex": False, "labels": False, "axes": axes, "metadata": {"a": "b"}}
    stream |= {"packing": {"bits": 2, "high_first": True, "levels": [0, 1, -2, -1]}, "start_mjd": "60000.5"}
    about = {"version": 1, "started": "", "device": "cpu", "per_device": False, "pipeline": {}, "files": {}}
    observation = {"restarts": 0, "frame": 4, "source_name": "a", "start_mjd": "6e4", "ra": 1, "beams": [[2, 3]]}
    records = [
        record(DESCRIPTION, text(about | {"stream": stream})),
        record(FRAMES, b"abcd", 0, 4),
        record(CHANGE, text({"event": "set", "settings": ["a.b=1"], "frame": 4, "restarts": 0, "pipeline": {}}), 4),
        record(OBSERVATION, text(observation), 4),
        record(FRAMES, b"efg", 6, 3),
        record(END, first=9),
    ]
    return b"\x89SLUICE\n" + struct.pack("<Q", 1) + b"".join(records)


def format_seeds():
    listed = sigproc(ramp(3, 2, 3) % 4, [1500.0, 1499.0, 1490.0], nbits=2, src_raj=123456.7, src_dej=-1234.5)
    return {
        "compass": [compass_run(0xCAED), compass_run(0xCAE7)],
        "csv": [TABLE, "A title\n\nx;y\n1,5;2_000\n3,25;4\n"],
        "dada": dada_seeds(),
        "guppi": guppi_seeds(),
        "hdf5": hdf5_seeds(),
        "milkyway": [table_form(MODEL), line_form(MODEL)],
        "npy": [saved(np.save, one) for one in (ramp(5, 2, dtype="c8"), ramp(2, 3, 4, dtype=">i2").T, ramp(7))],
        "npz": [saved(np.savez, a=ramp(4, 3).T), parts(saved(np.savez_compressed, a=ramp(9), b=ramp(3)), [1, 0])],
        "psrfits": psrfits_seeds(),
        "raw": [parts(ramp(48), [1, 2, 1, 2, 3, 4])],
        "recording": [(FIXTURES / "version1.rec").read_bytes(), packed_recording()],
        "satscan": satscan_seeds(),
        "setiathome": [work_unit(ramp(64, 2) % bits, USUAL | {"nsamples": 64}, bits) for bits in (2, 4)],
        "sigmf": sigmf_seeds(),
        "sigproc": [
            sigproc(ramp(4, 3), source_name="a", novel=1),
            listed,
            sigproc(ramp(9, 1, dtype="f4"), data_type=2),
        ],
        "text": [TABLE, "1 2\r\n3 4\r\n", '"a";"b"\n1;nan\n', TABLE.encode("utf-16"), "1.5\n" * 40],
        "vdif": vdif_seeds(),
        "wavedump": [wavedump_bytes(ramp(4, 6, dtype="<u2")), wavedump_text(ramp(3, 4)), parts("1\n" * 8, [0, 1, 3])],
    }


def file_source_seeds(formats):
    alone = [formats[name][0] for name in ("dada", "guppi", "milkyway", "npy", "npz", "text", "vdif", "wavedump")]
    series = [sigproc(ramp(4, 3), tstart=60000.5 + frame / 86400e3) for frame in (0, 6)]
    alone += [gzip.compress(parts(one), level, mtime=0) for one, level in ((TABLE, 0), (formats["npy"][0], 9))]
    split = parts(compass_run(0xCAED), compass_run(0xCAED)[2:])
    return [
        *alone,
        split,
        parts(*series),
        parts(*series[:1] * 3),
        parts(*formats["wavedump"][:1] * 3),
        parts(TABLE, TABLE),
    ]


def pipeline_seeds():
    def without_comments(path):
        return "".join(line for line in path.read_text().splitlines(True) if not line.lstrip().startswith("#"))

    shipped = [without_comments(path) for path in sorted(PIPELINES.glob("*.yaml")) if path.stem != "milkyway"]
    own = "source: &a {type: file, path: 'x${rank}', axes: [time]}\nstages:\n  - {name: hit, type: max_find}\n"
    return [*shipped, parts(own, [1, 1, 2, 0, 1, 0], "hit.above=3 GeV", "run.budget=40us")]


def packet_seeds():
    def packets(numbers, width, size, part=b""):
        whole = [number.to_bytes(width, "big") + part + bytes(size) for number in numbers]
        return b"".join(bytes([0xE0 * (place % 2) | len(one)]) + one for place, one in enumerate(whole))

    return [
        parts([0, 0, 0, 0, 1, 3, 4], packets([0, 4, 2, 2, 8, 900, 902, 904, 0, 2, 4], 8, 4)),
        parts([7, 0, 0, 0, 7, 3, 4], packets([250, 251, 253, 252, 254, 255, 0, 1, 3], 1, 4)),
        parts([6, 0, 0, 1, 0, 3, 3, 4], packets([0, 1, 3], 2, 4, b"\0")),
    ]


def key_seeds():
    secret = b"0123456789" * 4
    public = f'curve\n    public-key = "{zmq.curve_public(secret).decode()}"\n'
    return [parts(f"# a comment\n{public}    secret-key = '{secret.decode()}'\n", public)]


def stamped_library():
    """Only the headers of one."""
    names = b"\0.sluice_plugin\0"
    header = struct.pack("<4s5B7xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 0, 0, 3, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, 2, 0)
    sections = [struct.pack("<IIQQQ32x", name, 1, 0, 0, offset) for name, offset in ((0, 192), (1, 208))]
    return b"".join([header, *sections, names, bytes(128)])


def other_seeds():
    status = '{"event":"heartbeat","sent":{"hit":3},"changes":1}'
    requests = [{"command": "get", "setting": "a.b"}, {"command": "set", "settings": ["a.b=1"]}]
    requests += [{"command": "dump", "first": 1, "frames": 2}]
    requests += [{"command": "dump", "time": time, "dm": 5, "freq": 600} for time in ("2023-02-25T12:00:00.5Z", 6e4)]
    survey = "wedge=82 convolve=30 innerPower=1 outerPower=3 a=0 b=0 c=0 area={{%s}}"
    area = ", ".join(f"{key}={value}" for key, value in MODEL["area"][0].items())
    axes = [{"name": "time", "start": 3.5, "step": 0.5, "unit": "s"}, {"name": "phi", "wrap": True, "values": [1, 3]}]
    dump = {"sluice_dump": 1, "first": 7, "axes": axes}
    dump |= {"format": "npy", "dtype": "uint8", "complex": False, "shape": [2], "frames": 5}
    dump |= {"scale": None, "start_mjd": None, "metadata": {}}
    dump |= {"candidates": [{"index": {"time": 9, "phi": 1}, "value": 2}]}
    edited = "source: {type: file}  # kept\nstages:\n  - name: hit\n    type: max_find\n    above: '3'\n"
    return {
        "address": ["tcp://127.0.0.1:5555", "ipc:///run/a", "udp://[::1]:5554", "localhost:8080", "[::1]:80"],
        "candidates": [CANDIDATES, '{"index":{"time":1},"value":1e999,"members":[[1,2]]}\r\n'],
        "checkpoint": [(FIXTURES / "version1.checkpoint").read_bytes()],
        "control_reply": ['{"ok":true,"result":{"a":[1,2.5,null]}}'],
        "control_request": list(map(json.dumps, requests)),
        "dada_ring": [parts(seed[:512], [5, 3, 20, 7, 64, 1, 100], seed[512:]) for seed in dada_seeds()],
        "diff": [parts(CANDIDATES, CANDIDATES.replace(b"95", b"95.1")), parts('{"a":[1e999,8.0]}', '{"seq":1}')],
        "dump_description": [json.dumps(dump, indent=2)],
        "farm_checkpoint": [(FIXTURES / "version1.farm-checkpoint").read_bytes()[:6000]],
        "key_files": key_seeds(),
        "listen": [parts('{"seq":0}\n{"seq":2}\n', status, '{"seq":0}', '{"event":"end"}')],
        "metadata": ['"a" 0 1 ; "b c" 2 3 ;', survey % area, "epsilon=0.9 q=0.5 r0=14"],
        "milkyway_stars": [star_text(STARS[:5]), gzip.compress(star_text(STARS[:5]).encode(), mtime=0)],
        "pipeline": pipeline_seeds(),
        "plugin_stamp": [stamped_library()],
        "pointing": [parts("19:21:44.8", "-00:30", "1 2, 3.5 -4"), parts("290.4", "21.9 deg")],
        "quantity": [parts("60 GeV", "MeV"), parts("40us", "s"), "1_000", "1.5e3 kHz", "true"],
        "truth_table": [TABLE, '{"index":{"time":1},"coord":{"dm":2.5},"value":3}\n'],
        "udp_packets": packet_seeds(),
        "vary": [parts("a.b=80:400:40 GeV", "a.c,a.d=[1,2,{x: 3}]"), "sample=0:150 ns"],
        "yaml_edit": [parts(edited, "hit.above=[1, 2]", "source.path=a b", "hit.count=2", "run.block=8")],
        "zmq_header": [parts('{"first":7,"event":[1,2],"timestamp":[3,4]}', "ab")],
    }


def hit_seeds():
    records = np.array([(9, 1), (4, 0), (30, 15)], [("timetag", "<u8"), ("channel", "u1")])
    columns = {name: records[name] for name in records.dtype.names}
    tables = [saved(np.save, records), saved(np.savez, **columns), "timetag,channel,size\n9,1,0.5\n4,0,2\n"]
    messages = [struct.pack("<IIHBHB", number // 2, number % 2, 30 * number, 1, 99, 7) for number in range(4)]
    return {"hit_file": [*tables, compass_run(0xCAED), parts(*tables[:2])], "hit_messages": [parts(*messages)]}


def write_seeds(program, folder):
    """Into a folder for each target."""
    subprocess.run([program, "seeds", folder], check=True)
    formats = format_seeds()
    for target, seeds in (formats | {"file_source": file_source_seeds(formats)} | hit_seeds() | other_seeds()).items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed{number}").write_bytes(parts(seed))

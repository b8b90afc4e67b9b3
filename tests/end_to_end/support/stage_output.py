"""Runs one stage that maps samples to samples, and compares its output exactly."""

import os

import numpy as np
from streams import pipeline

RECORDS = ["time", "channel", "sample"]


def anything(shape, dtype, seed=1):
    """Integers cover their whole range, with both ends."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.normal(100, 30, shape).astype(dtype)
    limits = np.iinfo(dtype)
    samples = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    samples.flat[:2] = limits.min, limits.max
    return samples


def through(sluice, samples, stage, *options, device="cpu", **keys):
    """The output at the input's indices, as Python's numbers, and None where there is none or a NaN."""
    source = sluice.source(samples, **keys)
    values = np.full(samples.shape, None)
    for candidate in sluice.run(pipeline(source, [stage], samples[0].size), *options, device=device).candidates:
        values[tuple(candidate["index"].values())] = candidate["value"]
    return values


def exact(samples):
    return np.asarray(samples).astype(object)


def assert_equal(found, expected):
    expected = exact(expected)
    assert found.tolist() == np.where(expected != expected, None, expected).tolist()


def clamped(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)


def described(sluice, source, stages):
    return sluice("check", sluice.pipeline_file(pipeline(source, stages)), "--device", "cpu").stdout


def output_type(sluice, dtype, stage):
    text = described(sluice, {"type": "simulate", "dtype": dtype, "shape": [4]}, [stage | {"name": "tested"}])
    line = next(line for line in text.splitlines() if line.split()[:1] == ["tested"])
    return line.partition(" [time")[0].split()[-1]


def sent(sluice, network, stage, messages, device, **run):
    """What the stage makes of a live series, by frame. `messages` pairs first frames with samples."""
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    process = sluice.start(pipeline(source, [stage]) | {"run": run}, "--block", 23, device=device)
    sender = network.sender(address)
    for first, samples in messages:
        sender.send(samples, first=first)
    sender.end()
    return {candidate["index"]["time"]: candidate["value"] for candidate in process.finish().candidates}


def refusal_on_records(sluice, stage):
    """Why the stage is refused on 3 channels of 40 samples, with some faulty files at hand."""
    for name, numbers in [("turned", np.ones((40, 3))), ("nan", [1, np.nan, 2]), ("long", np.ones(70000, "int8"))]:
        sluice.write(f"{name}.npy", np.asarray(numbers))
    sluice.write("cut.npy", (sluice.folder / "nan.npy").read_bytes()[:-8])
    os.mkfifo(sluice.folder / "pipe")
    source = {"type": "simulate", "dtype": "uint16", "shape": [3, 40], "axes": RECORDS}
    return sluice.refusal(pipeline(source, [stage]))

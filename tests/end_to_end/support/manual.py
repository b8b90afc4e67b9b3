"""The manual's code blocks, and the files that its examples take for granted."""

import re
import struct

import h5py
import numpy as np
from caen_files import compass_record
from chirp_reference import USUAL
from milkyway_models import MODEL, STARS
from milkyway_reference import star_text, table_form
from scan_reference import write_study
from support import PIPELINES, ROOT, wavedump_bytes
from telescope_files import SIGPROC, dada, sigmf_meta, sigproc
from work_units import work_unit

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Commands that a test cannot run as they stand, and what covers them.
NOT_RUN = {
    r"make |.*pip install|tools/setup|cmake |cd stages/plugins|~/sluice/": "building: CI, and the tests of plug-ins",
    r"sudo |sbatch |.*\.example\b": "they need root, Slurm or another machine",
    r".*sluice bench|python3 tools/": "minutes of measuring: test_bench.py",
    r".*--device gpu": "test_farm_files.py, on a GPU",
}


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def commands_of(page):
    lines = "".join(blocks_of(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if not any(re.match(pattern, line) for pattern in NOT_RUN)]


def write_examples(sluice, page):
    """A YAML block that begins with a file's name is that file."""
    rng = np.random.default_rng(1)
    towers = rng.poisson(2, (60, 78, 64)).astype(np.uint16)
    towers[::10, 40, 20] = 400
    for name in ("towers", "dijets", "monday"):
        sluice.write(f"{name}.npy", towers)
    sluice.write("counts.npy", rng.poisson(5, (1, 30, 30)))
    sluice.write("maps.npy", rng.poisson(2, (3, 32, 32)).astype(np.uint16))
    records = rng.poisson(45, (20, 406)).astype(np.uint16)
    for channel in (0, 1):
        sluice.write(f"wave{channel}.dat", wavedump_bytes(records))
    pulses = b"".join(compass_record(0xCAED, 3, 1000 * number, record) for number, record in enumerate(records))
    sluice.write("DataR_run.BIN", struct.pack("<H", 0xCAED) + pulses)
    sluice.write("DataR_run_1.BIN", pulses)
    sluice.write("scope.raw", rng.integers(0, 50, (4, 1024), np.int16).tobytes())

    spectra = rng.normal(128, 16, (4096, 32)).astype(np.uint8)
    for name in ("beam", "week", "tonight", "spectra"):
        sluice.write(f"{name}.fil", sigproc(spectra))
    with h5py.File(sluice.folder / "target.h5", "w") as file:
        file.attrs["CLASS"] = "FILTERBANK"
        file["data"] = rng.normal(100, 10, (16, 1, 2048)).astype(np.float32)
        file["data"].attrs.update(SIGPROC | {"foff": -3e-6, "tsamp": 18.0, "nchans": 2048, "nifs": 1})
    voltages = rng.integers(-20, 20, (16384, 2), np.int8)
    sluice.write("voltages.dada", dada(voltages, NDIM=2, NPOL=1, NCHAN=1, FREQ=1420, BW=0.001))
    sluice.write("capture.sigmf-meta", sigmf_meta("ci8", ({"sample_start": 0, "frequency": 1.42e9},), sample_rate=9765))
    sluice.write("capture.sigmf-data", voltages.tobytes())
    sluice.write("unit.wu", work_unit(rng.integers(0, 2, (1024, 2)), USUAL | {"nsamples": 1024}))

    write_study(sluice)
    sluice.write("stripe_11.lua", table_form(MODEL))
    sluice.write("stars-11.txt", star_text(STARS))
    trial = [MODEL["background"][key] for key in ("epsilon", "q")]
    sluice.write("trials.npy", np.array([trial + [value for stream in MODEL["streams"] for value in stream.values()]]))

    jets = (PIPELINES / "jets.yaml").read_text()
    sluice.write("live.yaml", jets)
    sluice.write("other.yaml", jets)
    sluice.write("trigger.yaml", jets.replace("frames: 2000", "rate: 1kHz"))
    if "night.rec" in page.read_text():
        sluice.run(PIPELINES / "jets.yaml", "--record=night.rec")
    for block in blocks_of(page, "yaml"):
        if name := re.match(r"# (\S+\.yaml)\n", block):
            sluice.write(name[1], block)

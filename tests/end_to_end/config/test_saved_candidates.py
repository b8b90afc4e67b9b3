"""Every ready-made pipeline gives the candidates that are saved in tests/fixtures/candidates/.

After a change that is meant to alter them, save them again and read the difference in git:

    SLUICE_SAVE_CANDIDATES=1 python3 -m pytest tests/end_to_end/config/test_saved_candidates.py
"""

import os

import numpy as np
import pytest
from support import PIPELINES, ROOT, on_each_device

SAVED = ROOT / "tests/fixtures/candidates"
# For pipelines that run a per-device stage, whose last bits also depend on the processor.
TOLERANCES = {"milkyway": 1e-9, "setiathome": 1e-3}
# The hits show more than the one event that they are clustered into. A shorter menu makes a smaller file.
SETTINGS = {"frb": "hit.publish=true", "menu": "source.frames=3000"}


def towers(random):
    samples = random.randint(0, 5, (40, 78, 64))
    for event in range(0, 40, 4):
        samples[event, 2 * event, random.randint(64)] += random.randint(150, 600)
    return samples.astype("uint16")


def dispersed_burst(random):
    samples = random.randint(100, 156, (6000, 1024), "uint8")
    megahertz = 1581.8 - 0.390625 * np.arange(1024)
    delays = 4148.8 * 30 * (megahertz**-2 - megahertz[0] ** -2)  # seconds, at a DM of 30
    for frame in range(1000, 1006):
        samples[frame + np.rint(delays / 64e-6).astype(int), np.arange(1024)] += 4
    return samples


def outbreak(random):
    samples = random.randint(0, 6, (31, 32, 32))
    samples[-3:, 10:13, 20:23] += 5
    return samples.astype("uint16")


# What stands in for each live source.
INPUTS = {"demo": towers, "udp": towers, "frb-live": dispersed_burst, "scan-live": outbreak}


def assert_as_saved(sluice, name, found, device):
    saved = SAVED / f"{name}.jsonl"
    assert found != ""
    if os.environ.get("SLUICE_SAVE_CANDIDATES") and device == "cpu":
        saved.write_text(found)
    if name in TOLERANCES:
        diff = sluice.spawn("diff", saved, sluice.write("found.jsonl", found), "--tolerance", TOLERANCES[name])
        assert diff.popen.wait() == 0, diff.stdout + diff.stderr
    else:
        assert found.split("\n") == saved.read_text().split("\n")


@on_each_device
@pytest.mark.parametrize("name", sorted(path.stem for path in PIPELINES.glob("*.yaml")))
def test_a_ready_made_pipeline_gives_the_saved_candidates(sluice, device, name):
    options = ["--output", "-"]
    if name in SETTINGS:
        options += ["--set", SETTINGS[name]]
    if name in INPUTS:
        # RandomState gives the same numbers under any NumPy.
        options += ["--input", sluice.write("input.npy", INPUTS[name](np.random.RandomState(1)))]
    assert_as_saved(sluice, name, sluice.run(PIPELINES / f"{name}.yaml", *options, device=device).stdout, device)


@on_each_device
def test_a_farm_of_three_beams_gives_the_saved_candidates(sluice, farm, device):
    assert_as_saved(sluice, "beams-farm", farm.run(PIPELINES / "beams.yaml", ranks=3, device=device).stdout, device)

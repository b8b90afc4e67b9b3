"""The ready-made triggers that group hits, on their simulations and on recorded data."""

import json

import numpy as np
import pytest
from support import PIPELINES, on_each_device, parse_lines


def expected_for(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


@pytest.mark.parametrize("name", ["tpc", "pmt-array", "camera", "spots"])
def test_the_simulated_signals_are_found_and_nothing_else(sluice, name):
    found = sluice.run(PIPELINES / f"{name}.yaml", "--set=source.truth=truth.jsonl").candidates
    truth = np.array([line["index"]["time"] for line in parse_lines((sluice.folder / "truth.jsonl").read_text())])
    touches = np.array([(truth >= group["start"] - 3) & (truth <= group["end"]) for group in found])
    assert touches.any(axis=1).all()
    assert touches.any(axis=0).mean() > 0.85  # the rest lie at an edge, or before the first baseline


@on_each_device
def test_spots_of_a_pilatus_image(sluice, hits_data, device):
    expected = expected_for(hits_data, "pilatus_frame.npz")
    options = ["--input", hits_data / "pilatus_frame.npz", "--set=spot.min_size=1"]
    sizes = [spot["size"] for spot in sluice.run(PIPELINES / "spots.yaml", *options, device=device).candidates]
    assert (sum(sizes), len(sizes)) == (expected["strong_pixels"], expected["spots"])
    assert sum(size >= 3 for size in sizes) == expected["spots_of_3_or_more"]


def test_the_camera_takes_a_table_of_neighbours(sluice, hits_data):
    events = sluice.write("photons.npy", np.load(hits_data / "fact_events.npz")["photons"])
    options = ["--input", events, f"--set=image.neighbours={hits_data / 'fact_neighbours.npy'}"]
    fired = {image["start"] for image in sluice.run(PIPELINES / "camera.yaml", *options).candidates}
    largest = expected_for(hits_data, "fact_events.npz")["largest_group"]
    assert fired == {event for event, size in enumerate(largest) if size >= 3}

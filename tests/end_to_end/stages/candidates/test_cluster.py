"""`cluster` on wide frames, against a plain model."""

import numpy as np
import pytest


def plain_events(frame, within, wraps):
    """Each (cell, members) of one frame, strongest first."""
    left = sorted(map(tuple, np.argwhere(frame > 0)), key=lambda cell: -frame[cell])
    events = []
    while left:
        apart = np.abs(np.array(left) - left[0])
        apart = np.where(wraps, np.minimum(apart, frame.shape - apart), apart)
        near = (apart <= within).all(axis=1)
        events.append((left[0], near.sum()))
        left = [cell for cell, is_near in zip(left, near, strict=True) if not is_near]
    return events


@pytest.mark.parametrize("within", [(0, 1), (1, 1), (2, 4), (7, 3), (30, 11)])
@pytest.mark.parametrize("wraps", [(False, False), (False, True), (True, True)])
def test_neighbours_are_found_all_over_a_frame(sluice, within, wraps):
    rng = np.random.default_rng(1)
    frame = (rng.permutation(23 * 37).reshape(23, 37) - 500).astype("int16")
    axes = ["time", {"name": "y", "wrap": wraps[0]}, {"name": "x", "wrap": wraps[1]}]
    stages = [
        {"type": "threshold", "above": 0, "publish": False},
        {"type": "cluster", "within": {"y": within[0], "x": within[1]}},
    ]
    found = sluice.run({"source": sluice.source(frame[None], axes=axes), "stages": stages}).candidates
    events = [((event["index"]["y"], event["index"]["x"]), event["members"]) for event in found]
    assert events == sorted(plain_events(frame, within, wraps))

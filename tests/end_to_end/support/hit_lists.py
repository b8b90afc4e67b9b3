"""Random lists of hits, and a plain model of their coincidences."""

import numpy as np

RECORD = np.dtype([("t", "<u8"), ("dom", "<u2"), ("pmt", "u1"), ("tot", "<f4")])
KEYS = {"hits": {"time": "t", "module": "dom", "pmt": "pmt", "value": "tot"}, "shape": [5, 4]}
LOCAL = {"name": "local", "type": "coincidence", "window": 20, "per": "module"}


def random_hits(count, seed=1, start=10**15):
    dice, hits = np.random.default_rng(seed), np.zeros(count, RECORD)
    hits["t"] = start + np.cumsum(dice.choice([0, 1, 7, 30, 10**6], count))
    hits["dom"], hits["pmt"], hits["tot"] = dice.integers([[0], [0], [1]], [[5], [4], [200]], (3, count))
    return hits


def plain_coincidences(hits, fold=2):
    found = []
    for module in range(5):
        own = sorted((int(hit["t"]), int(hit["pmt"])) for hit in hits[hits["dom"] == module])
        while own:
            window = [pmt for time, pmt in own[:99] if time <= own[0][0] + 20]
            fires = len(set(window)) >= fold
            found += [(own[0][0], module, own[0][1], len(set(window)), len(window))] * fires
            own = own[len(window) if fires else 1 :]
    return sorted(found)


def from_file(path, *stages, **keys):
    return {"source": {"type": "file", "path": path, **KEYS, **keys}, "stages": list(stages)}

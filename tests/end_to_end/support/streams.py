"""Shows what a transform puts out, sample by sample."""

import numpy as np

FREQ = {"name": "freq", "start": 1500, "step": -0.5, "unit": "MHz"}


def pipeline(source, stages, cells=1):
    """Its detector reports every sample that is not a NaN."""
    return {"source": source, "stages": [*stages, {"name": "all", "type": "max_find", "count": cells, "device": "cpu"}]}


def made(sluice, source, stages, shape, *options, device="cpu", field="value"):
    """What the stages put out, which must have this shape."""
    result = sluice.run(pipeline(source, stages, int(np.prod(shape[1:]))), *options, device=device)
    values = np.full(shape, np.nan)
    for candidate in result.candidates:
        values[tuple(candidate["index"].values())] = candidate[field]
    return values

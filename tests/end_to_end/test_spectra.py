"""intensity, spectrum and integrate, against NumPy."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(7)
FREQ = {"name": "freq", "start": 1500, "step": -0.5, "unit": "MHz"}


def noise(shape, dtype):
    values = RANDOM.normal(0, 20, shape)
    return (np.abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def pipeline(source, stages, cells=1):
    """Its detector reports every sample that is not a NaN."""
    return {"source": source, "stages": [*stages, {"name": "all", "type": "max_find", "count": cells, "device": "cpu"}]}


def made(sluice, source, stages, shape, *options, device="cpu"):
    """What the stages put out, which must have this shape."""
    result = sluice.run(pipeline(source, stages, int(np.prod(shape[1:]))), *options, device=device)
    values = np.full(shape, np.nan)
    for candidate in result.candidates:
        values[tuple(candidate["index"].values())] = candidate["value"]
    return values


def planned(sluice, source, stages):
    return sluice("check", sluice.pipeline_file(pipeline(source, stages)), "--device", "cpu")


class TestIntensity:
    STAGE = ({"type": "intensity"},)

    @pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
    def test_two_planes_are_added(self, sluice, device, dtype):
        samples = noise((9, 3, 2, 37), dtype)
        source = sluice.source(samples, axes=["time", "beam", "pol", FREQ])
        expected = samples.sum(axis=2, dtype="float64" if dtype == "float64" else "float32")
        found = made(sluice, source, self.STAGE, expected.shape, "--block", 4, device=device)
        np.testing.assert_array_equal(found.astype(expected.dtype), expected)

    def test_four_unknown_planes_give_the_first_with_a_warning_unless_planes_are_named(self, sluice):
        samples = noise((5, 4, 3), "int16")
        source = sluice.source(samples, axes=["time", "pol", FREQ])
        np.testing.assert_array_equal(made(sluice, source, self.STAGE, (5, 3)), samples[:, 0])
        assert "plane 0 is taken as total power" in planned(sluice, source, self.STAGE).stderr
        named = [{"type": "intensity", "planes": [3, 1]}]
        np.testing.assert_array_equal(made(sluice, source, named, (5, 3)), samples[:, 1] + samples[:, 3])
        assert planned(sluice, source, named).stderr == ""

    def test_total_power_is_passed_on(self, sluice):
        samples = noise((5, 3), "int16")
        source = sluice.source(samples, axes=["time", FREQ])
        np.testing.assert_array_equal(made(sluice, source, self.STAGE, (5, 3)), samples)
        assert "already total power" in planned(sluice, source, self.STAGE).stdout

    @pytest.mark.parametrize(
        ("axis", "planes", "cause"),
        [("pol", 2, "no plane 2"), ("pol", [1, 1], "listed twice"), ("beam", 0, "no 'pol' axis")],
    )
    def test_wrong_planes_are_refused(self, sluice, axis, planes, cause):
        source = sluice.source(noise((5, 2), "int16"), axes=["time", axis])
        assert cause in sluice.refusal(pipeline(source, [{"type": "intensity", "planes": planes}]))

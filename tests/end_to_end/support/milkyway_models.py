"""A small made-up stripe, and the shipped pipeline that scores it."""

import pytest
from milkyway_reference import STREAM_KEYS, draw_stars, star_text, table_form
from support import PIPELINES

SHIPPED = PIPELINES / "milkyway.yaml"


def area(r, mu, nu):
    axes = {"r": r, "mu": mu, "nu": nu}
    return {f"{axis}_{key}": axes[axis][place] for axis in axes for place, key in enumerate(("min", "max", "steps"))}


def stream(*values):
    return dict(zip(STREAM_KEYS, values, strict=True))


# Neither the radii, the directions nor the stars fill their last run or bundle.
MODEL = {
    "wedge": 82,
    "convolve": 30,
    "background": {"epsilon": 0.9, "q": 0.55, "r0": 14.5},
    "streams": [stream(-1.1, 20, 25, 1.4, 0.1, 3.5), stream(-1.9, 350, 12, -0.6, 2.2, 0.9)],
    "area": [area((16, 22.5, 38), (320, 410, 22), (-1.25, 1.25, 4)), area((17, 20, 6), (21, 27, 4), (-1, 0.5, 2))],
}
STARS = draw_stars(MODEL, 203)


def with_background(model, **keys):
    return model | {"background": model["background"] | keys}


def options_for(**keys):
    return [f"--set=model.{key}={value}" for key, value in keys.items()]


def job(sluice, model=MODEL, **keys):
    """The arguments of a run on this model's file."""
    keys.setdefault("stars", sluice.write("stars.txt", star_text(STARS)))
    return [SHIPPED, "--input", sluice.write("model.lua", table_form(model)), *options_for(**keys)]


def assert_agrees(found, expected, tolerance=1e-10, count_tolerance=1e-8):
    for name, value in expected.items():
        margins = {"rel": tolerance, "abs": 0} if name.endswith("integral") else {"abs": tolerance}
        if name == "stream_star_count":
            margins = {"abs": count_tolerance}
        assert found[name] == pytest.approx(value, **margins), name

"""PSRFITS samples stay packed until `widen`, which applies each row's scales."""

import numpy as np
import pytest
from support import assert_same_array
from telescope_files import psrfits, scaled_file


def pipeline(sluice, contents, count, **keys):
    """It reports each frame's `count` largest samples."""
    paths = [sluice.write(f"part{index}.fits", content) for index, content in enumerate(contents)]
    return {"source": {"type": "file", "path": paths, **keys}, "stages": [{"type": "max_find", "count": count}]}


def assert_every_sample(result, wanted):
    """Those that are NaN must be absent."""
    found = np.full_like(wanted, np.nan)
    for hit in result.candidates:
        found[tuple(hit["index"].values())] = hit["value"]
    assert_same_array(found, wanted)


@pytest.mark.parametrize(
    ("bits", "signed"), [(1, False), (2, False), (4, True), (8, False), (8, True), (16, True), (32, True)]
)
def test_samples_cross_packed_and_are_scaled_exactly(sluice, device, bits, signed):
    content, values = scaled_file(bits, signed)
    plan = pipeline(sluice, [content], 80)
    assert_every_sample(sluice.run(plan, "--block", 7, device=device), values)

    lines = sluice("check", "pipeline.yaml", "--block", 7, "--device", device).stdout.splitlines()
    source, widen, block = (
        next(line for line in lines if line.startswith(key)) for key in ("source", "_widen", "block")
    )
    assert f"float32 in {bits} bit" in source
    assert "float32 [time, pol 2, freq 40]" in widen
    assert ("cpu" if device == "cpu" else "gpu") in widen.split()
    if bits <= 8:
        assert f" {7 * 80 * bits // 8} B" in block


@pytest.mark.parametrize("block", [1, 3, 1000])
@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_joined_files_with_gaps_and_other_row_lengths(sluice, device, block, on_gap):
    first, early = scaled_file(2, shape=(3, 4, 2, 4), places=[0, 1, 3], zero=1.5)
    second, late = scaled_file(2, shape=(2, 10, 2, 4), places=[2, 3], seed=2, NSTOT=13)
    gap = np.full((4, 2, 4), np.nan, np.float32)
    options = "--block", block, "--set", f"run.on_gap={on_gap}"
    result = sluice.run(pipeline(sluice, [first, second], 8), *options, device=device)
    assert_every_sample(result, np.concatenate([early[:8], gap, early[8:], gap, late[:13]]))
    assert (result.report["frames"]["missing"], result.report["nan_samples"]) == (8, 0)


def test_a_block_may_hold_more_rows_than_their_length_suggests(sluice, device):
    contents, values = zip(
        *(scaled_file(4, shape=(1, 16, 2, 4), seed=n, NSTOT=1 + n % 2) for n in range(9)), strict=True
    )
    result = sluice.run(pipeline(sluice, contents, 8, ignore_times=True), device=device)
    assert_every_sample(result, np.concatenate([one[: 1 + n % 2] for n, one in enumerate(values)]))


def test_threads_share_a_block_of_many_rows(sluice, device):
    content, values = scaled_file(shape=(150, 7, 2, 256))
    result = sluice.run(pipeline(sluice, [content], 1), "--set", "run.threads=3", device=device)
    assert_same_array(np.float32([hit["value"] for hit in result.candidates]), values.max((1, 2)))


@pytest.mark.parametrize("bits", [4, 8], ids=["alike", "of two depths"])
def test_files_keep_their_own_scales_in_a_row_or_stacked(sluice, device, bits):
    first, one = scaled_file(4, shape=(3, 4, 2, 4), zero=7.5)
    second, other = scaled_file(bits, shape=(2, 6, 2, 4), seed=2)
    in_a_row = sluice.run(pipeline(sluice, [first, second], 8, ignore_times=True), "--block", 5, device=device)
    assert_every_sample(in_a_row, np.concatenate([one, other]))
    stacked = sluice.run(pipeline(sluice, [first, second], 16, stack=True), "--block", 5, device=device)
    assert_every_sample(stacked, np.stack([one, other], 1))


def test_nans_that_scaling_makes_are_counted(sluice, device):
    scales = np.ones((2, 40), np.float32)
    scales[1, [3, 39]] = np.nan
    content = psrfits(np.ones((2, 4, 1, 40), np.uint8), columns={"DAT_SCL": scales})
    result = sluice.run(pipeline(sluice, [content], 40), device=device)
    assert_every_sample(result, scales.repeat(4, 0))
    assert result.report["nan_samples"] == 8


def test_info_gives_the_packed_size(sluice):
    rows = sluice.info(sluice.write("a.fits", scaled_file(2)[0]))
    wanted = {"sample type": "float32", "packed in": "2 bits", "scaled": "in rows of 4 frames", "frame size": "20 B"}
    assert rows.items() >= wanted.items()


@pytest.mark.parametrize("name", ["askap_frb180417_8bit.fits", "parkes_crab_4bit.sf"])
def test_a_recorded_file_has_on_the_device_the_values_that_convert_gives(sluice, telescope_data, device, name):
    values = sluice.read(telescope_data / name)
    result = sluice.run({"stages": [{"type": "max_find"}]}, "--input", telescope_data / name, device=device)
    assert_same_array(np.float32([hit["value"] for hit in result.candidates]), values.reshape(len(values), -1).max(1))

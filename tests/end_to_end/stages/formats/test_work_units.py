"""The setiathome format."""

import re
from fractions import Fraction

import numpy as np
import pytest
from chirp_reference import USUAL
from recordings import DESCRIPTION, read_records
from streams import pipeline
from support import assert_same_array
from work_units import START_JD, quantise, samples_of, work_unit

SETTINGS = USUAL | {"nsamples": 1024}
LISTS = ("chirp_limit", "fft_len_flags")
COPIED = [name for name in USUAL if name not in ("sample_rate", "base", "center", *LISTS)]
OPTIONAL = ("autocorr_fftlen", "autocorr_per_spectrum", "gauss_null_chi_sq_thresh")


def codes_of(count, bits=2):
    return np.random.default_rng(count).integers(0, 2 ** (bits // 2), (count, 2))


def unit(bits=2, coords=None, **changes):
    return work_unit(codes_of(1024, bits), SETTINGS | changes, bits, coords)


def expected(count=1024, bits=2):
    return samples_of(codes_of(count, bits), bits).astype("complex64")


def with_field(text, name, value):
    """None removes it. Of fields with one name, it takes the last."""
    last = list(re.finditer(f"<{name}>[^<]*</{name}>".encode(), text))[-1]
    return text[: last.start()] + (b"" if value is None else f"<{name}>{value}</{name}>".encode()) + text[last.end() :]


def without_last_digits(text, count):
    digits, tag, rest = text.rpartition(b"\n</data>")
    return digits[:-count] + tag + rest


def recorded_metadata(sluice, name):
    sluice.run({"source": {"type": "file", "path": name}, "sinks": [{"type": "record", "path": "unit.rec"}]})
    return read_records(sluice.folder / "unit.rec", DESCRIPTION)[0].content["stream"]["metadata"]


def pointing_of(metadata):
    return np.array([point.split() for point in metadata["pointing"].split(", ")], float)


class TestSamples:
    @pytest.mark.parametrize("bits", [2, 4])
    @pytest.mark.parametrize("count", [1, 13, 1000, 4096])
    def test_they_are_those_written(self, sluice, bits, count):
        text = work_unit(codes_of(count, bits), USUAL | {"nsamples": count}, bits)
        assert_same_array(sluice.read(sluice.write("unit", text)), expected(count, bits))

    def test_a_payload_worked_out_by_hand(self, sluice):
        # The digits 27, 16, 14, 0 are the bytes 0x1b, 0xe4, 0.
        text = unit(bits=4, nsamples=4).partition(b'x-setiathome">')[0] + b'x-setiathome">\n;0. \n</data>'
        big = 3.335875
        samples = np.array([-1 - big * 1j, big + 1j, 1 + big * 1j, -big - 1j], "complex64")
        assert_same_array(sluice.read(sluice.write("unit.wu", text)), samples)

    def test_the_rest_of_a_longer_payload_is_left(self, sluice):
        assert_same_array(sluice.read(sluice.write("unit.wu", unit(nsamples=100))), expected()[:100])

    @pytest.mark.parametrize(
        "change",
        [
            lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
            lambda text: text.replace(b"\n", b"\r"),
            lambda text: text.replace(b'"x-setiathome"', b"x-setiathome"),
            lambda text: text.replace(b"<nsamples>", b"<!-- <nsamples>8</nsamples> --> a < b <c> <d/> <nsamples> "),
            lambda text: text.replace(b"<data_type>", b"<wu_bits_per_sample>0</wu_bits_per_sample><data_type>"),
        ],
    )
    def test_other_spellings_change_nothing(self, sluice, change):
        name = sluice.write("changed", change(unit()))
        assert_same_array(sluice.read(name), expected())
        assert sluice.info(name) == sluice.info(sluice.write("plain", unit()))

    def test_the_closing_tag_stands_in_for_a_last_group_that_is_missing(self, sluice):
        samples = sluice.read(sluice.write("unit.wu", without_last_digits(unit(bits=4), 4)))
        # "</da" gives the word 0xdc43.
        last = samples_of(np.array([[0, 3], [1, 0], [3, 0], [3, 1]]), 4)
        assert_same_array(samples, np.append(expected(bits=4)[:-4], last).astype("complex64"))

    def test_a_tone_is_labelled_with_its_sky_frequency(self, sluice):
        tone = np.exp(-2j * np.pi * 37 / 256 * np.arange(1024))
        source = {"type": "file", "path": sluice.write("unit.wu", work_unit(quantise(tone, 4), SETTINGS, 4))}
        peaks = sluice.run(pipeline(source, [{"type": "spectrum", "length": 256}]), "--block", 100).candidates
        megahertz = (USUAL["base"] + USUAL["sample_rate"] * 37 / 256) / 1e6
        assert [peak["coord"]["freq"] for peak in peaks] == pytest.approx([megahertz] * 4, abs=1e-7)

    @pytest.mark.parametrize(("length", "top"), [(256, 240), (250, 235)])
    @pytest.mark.parametrize("output", ["power", "complex"])
    def test_spectra_cover_a_band_that_lies_off_centre(self, sluice, device, length, top, output):
        bins = np.array([-14, 0, 37, 200])
        tone = np.exp(-2j * np.pi * np.outer(bins, np.arange(length)) / length).ravel()
        samples = quantise(np.resize(tone, 1024), 4)
        source = {"type": "file", "path": sluice.write("unit.wu", work_unit(samples, SETTINGS | {"ifft_len": 8}, 4))}
        stages = [{"type": "spectrum", "length": length, "output": output}, {"type": "intensity"}]
        peaks = sluice.run(pipeline(source, stages), device=device).candidates
        megahertz = (USUAL["base"] + USUAL["sample_rate"] * bins / length) / 1e6
        assert [peak["coord"]["freq"] for peak in peaks] == pytest.approx(megahertz, abs=1e-7)
        assert [peak["index"]["freq"] for peak in peaks] == list(top - bins)


class TestHeader:
    def test_each_field_comes_from_its_own_section(self, sluice):
        info = sluice.info(sluice.write("unit", unit(base=1419433593.75, center=1419437866.2109, ifft_len=8)))
        assert (info["format"], info["sample type"]) == ("setiathome", "complex float32")
        assert info["axis time"] == "1024, from 0 in steps of 0.0001024 s"
        assert float(info["start_mjd"]) == START_JD - 2400000.5
        assert (info["work_unit"], info["samples"], info["inverted"]) == ("tape.1.7", "voltage", "true")
        assert (info["centre_mhz"], info["band_centre_mhz"]) == ("1419.43359375", "1419.4378662109")
        assert (info["ra"], info["dec"]) == ("12:00:00.0000", "+18:00:00.0000")
        assert (info["chirp_limit"], info["fft_len_flags"]) == ("30.0, 100.0", "262136, 65528")
        assert {name: info[name] for name in COPIED} == {name: str(SETTINGS[name]) for name in COPIED} | {
            "ifft_len": "8"
        }
        assert "max_spikes" not in info

    def test_older_units_lack_some_fields(self, sluice):
        info = sluice.info(sluice.write("unit.wu", unit(autocorr_thresh=None, **dict.fromkeys(OPTIONAL))))
        assert [info[name] for name in OPTIONAL] == ["0", "1", "1.89"]
        assert "autocorr_thresh" not in info

    def test_a_long_pointing_is_shortened_for_show_and_recorded_whole(self, sluice):
        coords = [(0.7 * point - 1, 23.9 + point / 3000, -5.25) for point in range(200)]
        name = sluice.write("unit.wu", unit(coords=[*coords[:5], (coords[4][0], 1, 1), *coords[5:]]))
        metadata = recorded_metadata(sluice, name)
        exact = [
            (float((Fraction(str(START_JD + t / 86400)) - Fraction(START_JD)) * 86400), *sky) for t, *sky in coords
        ]
        np.testing.assert_allclose(pointing_of(metadata), exact, rtol=0, atol=1e-7)
        shown = f"{metadata['pointing'][:80]}... ({len(metadata['pointing'])} bytes in all)"
        assert sluice.info(name)["pointing"] == shown
        replayed = sluice.info("unit.rec")
        assert replayed == sluice.info(name) | {"format": "recording", "recorded": replayed["recorded"]}

    def test_one_unit_cannot_follow_another(self, sluice):
        names = [sluice.write("one.wu", unit()), sluice.write("two.wu", unit().replace(b"tape.1.7", b"tape.1.8"))]
        source = {"type": "file", "path": names, "ignore_times": True}
        message = sluice.refusal(pipeline(source, [{"type": "intensity"}]))
        assert "work_unit tape.1.8, and cannot follow work_unit tape.1.7" in message


class TestRefusals:
    def why(self, sluice, text):
        return sluice.unreadable(sluice.write("unit.wu", text))

    @pytest.mark.slow
    def test_every_field_that_is_needed(self, sluice):
        for name in (*USUAL, "time_recorded_jd", "time", "ra", "dec"):
            assert f".{name} 'many', which is not a finite" in self.why(sluice, with_field(unit(), name, "many"))
            if name not in OPTIONAL:
                assert re.search(rf"has no \w+\.{name}\b", self.why(sluice, with_field(unit(), name, None)))

    @pytest.mark.parametrize(
        ("name", "value", "message"),
        [
            ("nsamples", 0, "not a whole number"),
            ("nsamples", 2**24 + 1, "at most 16777216"),
            ("nsamples", 2048, "too few samples: its payload holds 513 bytes, and nsamples 2048 of 4 bits take 1024"),
            ("sample_rate", 0, "subband_desc.sample_rate '0', which is not from"),
            ("center", -1, "subband_desc.center '-1', which is not from"),
            ("spike_thresh", "nan", "not a finite number"),
            ("spike_thresh", "1</spike_thresh><spike_thresh>2", "more than one <spike_thresh> in <analysis_cfg>"),
            ("wu_bits_per_sample", 8, "not one of 0, 2, 4"),
            ("data_type", "sun_binary", "only 'encoded' is read"),
            ("time", START_JD - 1, "go back in time"),
        ],
    )
    def test_a_wrong_value(self, sluice, name, value, message):
        assert message in self.why(sluice, with_field(unit(bits=4), name, value))

    @pytest.mark.parametrize(
        ("pattern", "replacement", "message"),
        [
            (b"<coordinate_t>.*</coordinate_t>", b"", "no <coordinate_t> in <coords>"),
            (b"<chirp_parameter_t>.*</chirp_parameter_t>", b"", "no <chirp_parameter_t> in <chirps>"),
            (b"</subband_desc>", b"", "no <subband_desc>"),
            (b"<coords>", b"<!--", "comment in its header never ends"),
            (b"<coords>", b"<a>" * 100, "too many elements"),
            (b"x-setiathome", b"base64", "the encoding 'base64'"),
            (b'(?<=setiathome">\n).', b"a", "character of code 97"),
            (b'(?<=setiathome">\n).', b"\t", "character of code 9,"),
            (b'(?<=setiathome">\n).', b"", "not whole groups of 4 digits"),
            (b"<analysis_cfg>.*", b"", "its header is cut off"),
            (b"<data length.*", b"", "no <data> follows"),
            (b"x-setiathome.*", b"", "cut off"),
            (b".{100}</data>.*", b"", "cut off (truncated): its payload holds"),
            (b".{5}</data>.*", b"", "cut off (truncated): its payload holds"),
            (b"workunit_header", b"other", "not a SETI@home work unit"),
        ],
    )
    def test_damage(self, sluice, pattern, replacement, message):
        assert message in self.why(sluice, re.sub(pattern, replacement, unit(), flags=re.DOTALL))

    @pytest.mark.parametrize(("count", "bits", "digits"), [(1024, 4, 5), (1024, 2, 5), (1020, 4, 4)])
    def test_the_closing_tag_makes_up_for_no_more_than_two_bytes(self, sluice, count, bits, digits):
        text = work_unit(codes_of(count, bits), USUAL | {"nsamples": count}, bits)
        assert "too few samples" in self.why(sluice, without_last_digits(text, digits))


@pytest.mark.parametrize(
    ("name", "bits", "points"),
    [
        ("16dc18ab.471.25016.10.37.208.wu", 4, 42),
        ("PG0009_v8.wu", 2, 109),
        ("PG0444_v8.wu", 2, 109),
        ("PG1327_v8.wu", 2, 109),
        ("reference_work_unit.wu", 2, 22),
    ],
)
def test_a_real_unit(sluice, setiathome, name, bits, points):
    payload = (setiathome / name).read_bytes().partition(b'"x-setiathome">')[2].replace(b"\n", b"")
    digits = (np.frombuffer(payload, "u1", 4 * -(-(2**17) * bits // 3)).astype(int) - 32) % 64
    octets = (digits.reshape(-1, 4) @ 64 ** np.arange(4)).astype("<u4").view("u1").reshape(-1, 4)[:, :3]
    words = np.frombuffer(octets.tobytes(), ">u2", 2**16 * bits)
    groups = (words[:, None] >> np.arange(0, 16, bits)).ravel() % 2**bits
    samples = samples_of(np.stack(np.divmod(groups, 2 ** (bits // 2)), axis=1), bits)
    assert_same_array(sluice.read(setiathome / name), samples.astype("complex64"))

    metadata = recorded_metadata(sluice, setiathome / name)
    assert metadata.keys() >= {*COPIED, *LISTS}
    seconds = pointing_of(metadata)[:, 0]
    assert (len(seconds), seconds[0]) == (points, 0)
    assert seconds[-1] == pytest.approx(107, abs=3)

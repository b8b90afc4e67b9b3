"""The formats that dumps are written in."""

import numpy as np
import pytest
from dump_files import (
    dumps,
    pipeline,
)
from support import PIPELINES, assert_same_array, times
from telescope_files import psrfits, sigproc, vdif_frame


class TestFormats:
    def dump_of(self, sluice, name, stages=(), source=(), **keys):
        """Dumps the strongest four frames."""
        last = {"type": "max_find", "span": "all"}
        sums = {"type": "integrate", "length": 4}
        hits = sluice.run(pipeline({"type": "file", "path": name, **dict(source)}, [*stages, sums, last], **keys))
        [dump] = dumps(sluice)
        assert times(hits.candidates) == [dump["first"] // 4]
        return dump, slice(dump["first"], dump["first"] + 4)

    @staticmethod
    def codes(bits, shape=(16, 8), dtype=np.uint8):
        codes = np.random.default_rng(bits).integers(0, 2 ** min(bits, 6), shape).astype(dtype)
        codes[:, ..., 0] = 0
        codes[8:12, ..., 0] = 2 ** min(bits, 7) - 1
        codes[::4, ..., 1:] = 0
        return codes

    @pytest.mark.parametrize(
        ("bits", "dtype", "shape", "keys"),
        [
            (1, np.uint8, (16, 8), {}),
            (4, np.uint8, (16, 2, 8), {}),
            (8, np.uint8, (16, 8), {}),
            (16, np.uint16, (16, 3), {"frequencies": [1400.0, 1390.0, 1200.0], "fch1": None, "foff": None}),
            (32, np.float32, (16, 8), {}),
        ],
    )
    def test_filterbanks_keep_their_bytes_and_header(self, sluice, bits, dtype, shape, keys):
        codes = self.codes(bits, shape, dtype)
        sky = {"source_name": "B0531+21", "src_raj": 53431.97, "src_dej": -1252.06, "telescope_id": 4, "ibeam": -1}
        original = sluice.write("beam.fil", sigproc(codes, nbits=bits, **sky, **keys))
        dump, frames = self.dump_of(sluice, original)
        assert (dump["path"].suffix, frames) == (".fil", slice(8, 12))
        assert dump["path"].read_bytes().split(b"HEADER_END")[1] == sigproc(codes[8:12], nbits=bits).split(b"_END")[1]
        assert_same_array(sluice.convert(dump["path"])[0], codes[8:12])
        old, new = sluice.info(original), sluice.info(dump["path"])
        assert float(new["start_mjd"]) == pytest.approx(60000.5 + 0.008 / 86400, abs=1e-11)
        assert {key for key in old | new if old.get(key) != new.get(key)} == {"start_mjd", "axis time", "duration"}

    def test_npy_holds_unpacked_values(self, sluice):
        dump, frames = self.dump_of(sluice, sluice.write("beam.fil", sigproc(self.codes(2), nbits=2)), format="npy")
        assert_same_array(np.load(dump["path"]), self.codes(2)[frames])

    def test_codes_that_do_not_fill_a_byte_are_unpacked(self, sluice):
        codes = self.codes(2, (16, 3))
        dump, frames = self.dump_of(sluice, sluice.write("beam.fil", sigproc(codes, nbits=2)))
        assert_same_array(sluice.read(dump["path"]), codes[frames])

    def test_npy_holds_voltages_as_convert_gives_them(self, sluice):
        name = sluice.write("a.vdif", vdif_frame(self.codes(4, (16, 2, 2)), 4, 0, khz=16))
        dump, frames = self.dump_of(sluice, name, [{"type": "intensity"}], format="npy")
        assert_same_array(np.load(dump["path"]), sluice.convert(name)[0][frames])
        assert (dump["dtype"], dump["complex"]) == ("float32", True)

    @pytest.mark.parametrize("scaled", [True, False])
    def test_psrfits_holds_the_values_that_were_searched(self, sluice, scaled):
        random = np.random.default_rng(2)
        columns = {name: random.uniform(1, 2, (8, 8)).astype(np.float32) for name in ("DAT_SCL", "DAT_OFFS", "DAT_WTS")}
        name = sluice.write("beam.fits", psrfits(self.codes(4).reshape(8, 2, 1, 8), 4, columns=columns))
        dump, frames = self.dump_of(sluice, name, source={"scaled": scaled})
        assert dump["path"].suffix == ".fil"
        assert_same_array(sluice.read(dump["path"]), sluice.convert(name, f"scaled={scaled}".lower())[0][frames])

    def test_frb_180417_is_found_again_in_its_dump(self, sluice, telescope_data):
        sinks = "sinks: [{type: dump, folder: dumps, before: 0.5 s, after: 0.5 s}]\n"
        search = (PIPELINES / "frb.yaml").read_text() + sinks
        narrow = ("--set", "dedisperse.dm_max=600")
        sluice.run(search, "--input", telescope_data / "askap_frb180417_8bit.fil", *narrow)
        dump = max(dumps(sluice), key=lambda dump: dump["candidates"][0]["value"])
        [burst] = dump["candidates"]
        assert (dump["complete"], dump["frames"] < 1400) == (True, True)
        again = sluice.run(search, "--input", dump["path"], "--output", "-", *narrow).candidates
        found = max(again, key=lambda candidate: candidate["value"])
        assert found["index"] == burst["index"] | {"time": burst["index"]["time"] - dump["first"]}
        assert found["mjd"] == pytest.approx(burst["mjd"], abs=1e-10)
        assert found["value"] == pytest.approx(burst["value"], rel=0.1)

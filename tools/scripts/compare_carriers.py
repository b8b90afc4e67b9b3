"""Compares `drift` with turboSETI on setigen's injections: compare_carriers.py PROGRAM

It needs turbo-seti and setigen from PyPI, and NumPy before 2.3. The file is one coarse channel as Breakthrough Listen
records it: once with a flat band, and once with the bandpass of a polyphase filterbank. It fails if Sluice misses a
carrier that turboSETI finds at the same level, or reports one that was not injected.
"""

import contextlib
import io
import json
import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import setigen
from turbo_seti.find_doppler.find_doppler import FindDoppler

CHANNELS, FRAMES, HERTZ, SECONDS = 2**20, 16, 2.7939677238464355, 18.253611008
MAX_DRIFT = 4
DRIFTS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3.9]
IDEAL_SNRS = [9, 12, 20, 50, 200]
REPEATS = 8
TURBOSETI_LEVEL = 10
TURBOSETI_OVER_SLUICE = 1.267

Carrier = tuple[int, float, float]  # its first channel, its drift in Hz/s and its S/N


def write_spectra(path: Path, with_bandpass: bool) -> list[Carrier]:
    """Returns the carriers, each with the S/N of its matched filter."""
    random = np.random.default_rng(1)
    frame = setigen.Frame(fchans=CHANNELS, tchans=FRAMES, df=HERTZ, dt=SECONDS, fch1=8421e6, ascending=False, seed=1)
    frame.add_noise(x_mean=1e9, noise_type="chi2")
    deviation = frame.data.std()
    cases = [(drift * (-1) ** repeat, snr) for repeat in range(REPEATS) for drift in DRIFTS for snr in IDEAL_SNRS]
    carriers = []
    # setigen holds the lowest frequency first, and the file the highest.
    for place, (drift, snr) in zip(np.linspace(2000, CHANNELS - 2000, len(cases)).astype(int), cases, strict=True):
        piece = setigen.Frame(fchans=1024, tchans=FRAMES, df=HERTZ, dt=SECONDS, fch1=8421e6)
        signal = piece.add_signal(
            setigen.constant_path(piece.get_frequency(512) + HERTZ * random.uniform(-0.5, 0.5), drift),
            setigen.constant_t_profile(1),
            setigen.sinc2_f_profile(2 * HERTZ),
            doppler_smearing=True,
            smearing_subsamples=64,
        )
        frame.data[:, place - 512 : place + 512] += signal * snr * deviation / np.linalg.norm(signal)
        carriers.append((CHANNELS - 1 - int(place), drift, float(snr)))
    if with_bandpass:
        bandpass = setigen.voltage.PolyphaseFilterbank(num_taps=12, num_branches=64).tile_response(1, 768)
        frame.data *= np.interp(np.linspace(0, 767, CHANNELS), np.arange(768), bandpass / bandpass.max())
    frame.data[:, CHANNELS // 2 - 1] *= 100
    frame.data = frame.data.astype("float32")
    frame.save_h5(str(path))
    return carriers


def by_turboseti(path: Path) -> list[Carrier]:
    with contextlib.redirect_stdout(io.StringIO()):
        FindDoppler(
            str(path), MAX_DRIFT, snr=TURBOSETI_LEVEL, out_dir=str(path.parent), log_level_int=logging.ERROR
        ).search()
    return [(int(row[5]), row[1], row[2]) for row in np.loadtxt(path.with_suffix(".dat"), ndmin=2)]


def by_sluice(program: str, path: Path, *settings: str) -> list[Carrier]:
    command = [program, "run", "drift", "--input", str(path), "--device=cpu", "--set=run.threads=1", "--quiet"]
    lines = subprocess.run([*command, *settings], check=True, capture_output=True, text=True).stdout.splitlines()
    return [(hit["index"]["freq"], hit["coord"]["drift"], hit["value"]) for hit in map(json.loads, lines)]


def match(injected: list[Carrier], hits: list[Carrier]) -> dict[Carrier, float]:
    """The best S/N of the hits that lie on each carrier's track."""
    best: dict[Carrier, float] = {}
    for channel, drift, snr in hits:
        carrier = injected[int(np.argmin([abs(one[0] - channel) for one in injected]))]
        slack = 4 + abs(carrier[1]) * SECONDS / HERTZ
        if abs(channel - carrier[0]) <= slack and abs(drift - carrier[1]) * FRAMES * SECONDS / HERTZ <= 2 * slack:
            best[carrier] = max(best.get(carrier, 0), snr)
    return best


def compare(program: str, with_bandpass: bool) -> bool:
    same_level = f"--set=carrier.above={TURBOSETI_LEVEL / TURBOSETI_OVER_SLUICE}"
    found, strays = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spectra.h5"
        injected = write_spectra(path, with_bandpass)
        for name, search in {
            "turboSETI": partial(by_turboseti, path),
            "Sluice, at that level": partial(by_sluice, program, path, same_level),
            "Sluice": partial(by_sluice, program, path),
        }.items():
            start = sum(os.times()[:4])
            hits = search()
            found[name] = match(injected, hits)
            strays[name] = len(hits) - len(found[name])
            print(f"{name}: {len(found[name])} of {len(injected)}, and {strays[name]} other hits, in ", end="")
            print(f"{sum(os.times()[:4]) - start:.2f} s of CPU time")
    print("Hz/s: carriers found, and the mean share of the ideal S/N at 200, by", " | ".join(found))
    for drift in DRIFTS:
        own = [{key: snr for key, snr in best.items() if abs(key[1]) == drift} for best in found.values()]
        shares = [sum(snr / key[2] for key, snr in best.items() if key[2] == 200) / REPEATS for best in own]
        print(f"{drift:4}:", " | ".join(f"{len(best):2} {share:.2f}" for best, share in zip(own, shares, strict=True)))
    missed = found["turboSETI"].keys() - found["Sluice, at that level"].keys()
    print("found only by turboSETI:", {key: found["turboSETI"][key] for key in sorted(missed)})
    return not (missed or strays["Sluice"] or strays["Sluice, at that level"])


if __name__ == "__main__":
    results = [compare(sys.argv[1], with_bandpass) for with_bandpass in (False, True)]
    sys.exit(0 if all(results) else 1)

"""Writes SETI@home work units, from the description of the format alone."""

import numpy as np

START_JD = 2458000.25
LEVELS = {2: np.array([-1.0, 1.0]), 4: np.array([-3.335875, -1.0, 1.0, 3.335875])}
DATA = ("true_angle_range", "nsamples")
RECEIVER = ("beam_width", "center_freq")
SUBBAND = ("center", "base", "sample_rate")
NOT_PLAIN_ANALYSIS = (*DATA, *RECEIVER, *SUBBAND, "ifft_len", "coords", "chirp_limit", "fft_len_flags")


def samples_of(codes, bits):
    return LEVELS[bits][codes] @ [1, 1j]


def quantise(samples, bits):
    """With four bits, the outer codes start at about one standard deviation, which loses least of a weak signal."""
    parts = np.stack([np.real(samples), np.imag(samples)], axis=1)
    return np.digitize(parts, [0] if bits == 2 else np.array([-0.98, 0, 0.98]) * parts.std())


def payload(codes, bits):
    groups = np.asarray(codes, int) @ [2 ** (bits // 2), 1]
    words = np.pad(groups, (0, -groups.size % (16 // bits))).reshape(-1, 16 // bits) @ 2 ** np.arange(0, 16, bits)
    octets = words.astype(">u2").view(np.uint8)
    triples = np.pad(octets, (0, -octets.size % 3)).reshape(-1, 3) @ [1, 2**8, 2**16]
    digits = ((triples[:, None] >> np.arange(0, 24, 6) & 63) + 32).astype(np.uint8).tobytes()
    return b"\n".join(digits[start : start + 64] for start in range(0, len(digits), 64))


def section(tag, /, *children, **fields):
    lines = [f"  <{name}>{value}</{name}>\n" for name, value in fields.items() if value is not None]
    return "".join([f"<{tag}>\n", *lines, *children, f"</{tag}>\n"])


def work_unit(codes, settings, bits=2, coords=None):
    """Coords are (seconds from sample 0, ra, dec): by default those of the settings, or else a plain drift."""

    def chosen(names):
        return {name: settings[name] for name in names}

    duration = settings["nsamples"] / settings["sample_rate"]
    coords = coords or settings.get("coords") or [(0, 12, 18), (duration, 12 + settings["true_angle_range"] / 15, 18)]
    points = [section("coordinate_t", time=START_JD + time / 86400, ra=ra, dec=dec) for time, ra, dec in coords]
    limits = zip(settings["chirp_limit"], settings["fft_len_flags"], strict=True)
    chirps = [section("chirp_parameter_t", chirp_limit=limit, fft_len_flags=flags) for limit, flags in limits]
    analysis = chosen(name for name in settings if name not in NOT_PLAIN_ANALYSIS)
    # Older units, which all have two bits a sample, do not say so.
    splitter = {"ifft_len": settings["ifft_len"], "wu_bits_per_sample": None if bits == 2 else bits}
    unquoted_attribute = '<az_corr_coeff length=7 encoding="x-csv">\n  1.5,-20\n</az_corr_coeff>\n'
    group = [
        section("tape_info", name="tape", start_time=START_JD - 1),
        "<name>tape.1</name> # stray text, as in real units\n",
        section("data_desc", section("coords", *points), time_recorded_jd=START_JD, **chosen(DATA)),
        section("receiver_cfg", unquoted_attribute, name="receiver", **chosen(RECEIVER)),
        section("recorder_cfg", name="recorder", bits_per_sample=2, sample_rate=2500000, version=1.99),
        section("splitter_cfg", version=0.4, data_type="encoded", fft_len=2048, **splitter),
        section("analysis_cfg", section("chirps", *chirps), **{"max_spikes": 8, "max_pulses": 0} | analysis),
    ]
    subband = section("subband_desc", number=7, **chosen(SUBBAND))
    header = section("workunit_header", section("group_info", *group), subband, name="tape.1.7")
    data = payload(codes, bits)
    start = f'<workunit>\n<app_name>setiathome_v8</app_name>\n{header}<data length={len(data)} encoding="x-setiathome">'
    return b"\n".join([start.encode(), data, b"</data>", b"</workunit>\n"])

"""The SETI@home analysis in plain float64 NumPy, from its mathematical description alone."""

from collections import namedtuple
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from math import ceil, floor, lgamma

import numpy as np
from scipy.fft import dct
from scipy.special import gammainccinv

KINDS = ("spike", "autocorr", "gaussian", "triplet", "pulse")
NEAR = 0.01  # Wider approaches are not tracked, so no margin exceeds this.

USUAL = {"nsamples": 2**20, "sample_rate": 9765.625, "base": 1419531250.0, "center": 1419531250.0, "ifft_len": 1}
USUAL |= {"true_angle_range": 0.44, "beam_width": 0.05, "center_freq": 1420.0, "max_signals": 30}
USUAL |= {"bsmooth_chunk_size": 32768, "bsmooth_boxcar_length": 8192, "analysis_fft_lengths": 262136}
USUAL |= {"chirp_resolution": 0.1665, "chirp_limit": [30.0, 100.0], "fft_len_flags": [262136, 65528]}
USUAL |= {"spike_thresh": 24.0, "spikes_per_spectrum": 1}
USUAL |= {"autocorr_thresh": 17.8, "autocorr_per_spectrum": 1, "autocorr_fftlen": 131072}
USUAL |= {"gauss_chi_sq_thresh": 1.42, "gauss_null_chi_sq_thresh": 2.25, "gauss_pot_length": 64}
USUAL |= {"gauss_power_thresh": 3.0, "gauss_peak_power_thresh": 3.2}
USUAL |= {"pot_overlap_factor": 0.5, "pot_t_offset": 1, "pot_min_slew": 0.0021, "pot_max_slew": 0.0105}
USUAL |= {"triplet_thresh": 9.07, "triplet_min": 16, "triplet_max": 131072}
USUAL |= {"pulse_thresh": 20.07, "pulse_display_thresh": 0.5, "pulse_beams": 1}
USUAL |= {"pulse_min": 16, "pulse_max": 40960, "pulse_fft_max": 8192}

Pair = namedtuple("Pair", "chirp_rate fft_len gaussians pulses")
Contender = namedtuple("Contender", "score signal eligibility", defaults=[1.0])


def rnd(x):
    return floor(x + 0.5)


def f32(x):
    return float(np.float32(x))


def slack(value, threshold, least_scale=1e-300):
    """How far a value lies above a threshold, relatively. The least of several slacks is that of meeting them all."""
    return (value - threshold) / np.maximum(np.maximum(abs(value), abs(threshold)), least_scale)


class Unit:
    """The settings as attributes, with what follows from them."""

    def __init__(self, settings):
        vars(self).update({"coords": None, "autocorr_fftlen": 0} | settings)
        self.gauss_null_chi_sq_thresh = settings.get("gauss_null_chi_sq_thresh") or 1.89
        self.duration = self.nsamples / self.sample_rate
        self.beam = self.beam_width * self.center_freq * 1e6 / self.center
        self.drifting = self.pot_min_slew <= self.true_angle_range / self.duration <= self.pot_max_slew


class SignalOverflow(Exception):
    pass


@dataclass
class Analysis:
    pairs: int
    max_signals: int
    signals: list = field(default_factory=list)
    best: dict = field(default_factory=dict)
    overflow: bool = False
    margin: float = NEAR
    contenders: dict = field(default_factory=dict, repr=False)
    had_gaussian_candidate: bool = False

    def approach(self, slacks):
        self.margin = float(np.min(np.abs(slacks), initial=self.margin))

    def report(self, signal):
        self.signals.append(signal)
        if len(self.signals) >= self.max_signals:
            raise SignalOverflow

    def choose_best(self, kind, least_scale):
        contenders = self.contenders[kind]
        winner = max((one for one in contenders if one.eligibility >= 0), key=lambda one: one.score)
        if winner.signal:
            self.best[kind] = winner.signal
        self.approach(winner.eligibility)
        # An exact tie is no knife edge: it comes of shared arithmetic, as with two triplets that have one peak.
        rivals = [one for one in contenders if one.score != winner.score]
        self.approach([max(slack(winner.score, one.score, least_scale), -one.eligibility) for one in rivals])


def spectra_of(blocks):
    return np.fft.ifft(blocks, norm="forward")  # Positive exponent, no scale factor.


def smooth(samples, chunk, boxcar):
    spectra = np.fft.fftshift(spectra_of(np.asarray(samples, complex).reshape(-1, chunk)), axes=1)
    totals = np.pad(np.cumsum(abs(spectra) ** 2, axis=1), ((0, 0), (1, 0)))
    first = np.clip(np.arange(chunk) - boxcar // 2 + 1, 0, chunk - boxcar)
    baseline = (totals[:, first + boxcar] - totals[:, first]) / boxcar
    return np.fft.fft(np.fft.ifftshift(spectra / np.sqrt(baseline / 2), axes=1), norm="forward").ravel()


@cache
def fold_threshold(pulse_thresh, terms, points):
    return gammainccinv(terms, np.exp(-pulse_thresh) / points)


def schedule(settings):
    unit = Unit(settings)
    lengths = [2**bit for bit in range(unit.nsamples.bit_length()) if unit.analysis_fft_lengths >> bit & 1]
    beams = max(unit.true_angle_range / unit.beam, 1) * unit.pulse_beams
    crossing = unit.duration * unit.beam / unit.true_angle_range
    shortest = ceil(unit.nsamples / (unit.pulse_max * beams))
    longest = min(floor(unit.nsamples / (unit.pulse_min * beams)), unit.pulse_fft_max)

    def has_gaussians(length):
        return unit.drifting and length <= unit.nsamples / unit.gauss_pot_length

    def pulse_can_reach_threshold(length):
        width = rnd(unit.nsamples / length / beams)
        return width > 1 and fold_threshold(unit.pulse_thresh, 3, (width // 2 + 1) // 2) <= width

    def coherence_time(length):
        if has_gaussians(length):
            return 2 * crossing
        if length <= min(longest, unit.nsamples // unit.triplet_min):
            return min(crossing, unit.beam / unit.pot_min_slew)
        return length / unit.sample_rate

    top = max((length for length in lengths if length <= longest and pulse_can_reach_threshold(length)), default=0)
    steps = {length: unit.chirp_resolution / (coherence_time(length) * length / unit.sample_rate) for length in lengths}
    grid = min(steps.values(), default=None)
    pairs = set()
    for limit, flags in zip(unit.chirp_limit, unit.fft_len_flags, strict=True):
        for length, step in steps.items():
            gaussians, q = has_gaussians(length), 0
            while flags & length and q * step <= limit:
                pulses = shortest <= length <= top and (not unit.drifting or (gaussians and q % 2 == 0))
                j = rnd(q * step / grid)
                pairs |= {Pair(signed * grid, length, gaussians, pulses) for signed in (j, -j)}
                q += 1
    return sorted(pairs, key=lambda pair: (abs(pair.chirp_rate), pair.chirp_rate < 0, pair.fft_len))


def powers_of(smoothed, unit, pair):
    """[spectrum, bin]"""
    turns = 0.5 * f32(pair.chirp_rate) * (np.arange(unit.nsamples) / unit.sample_rate) ** 2
    return abs(spectra_of((smoothed * np.exp(2j * np.pi * (turns % 1))).reshape(-1, pair.fft_len))) ** 2


def pointing(coords, time):
    index = sum(when <= time for when, _, _ in coords[1:-1])
    (start, ra, dec), (end, next_ra, next_dec) = coords[index : index + 2]
    part = (time - start) / (end - start)
    return {"ra": (ra + part * ((next_ra - ra + 12) % 24 - 12)) % 24, "decl": dec + part * (next_dec - dec)}


def describe(unit, pair, kind, k, time, **fields):
    rate, length = unit.sample_rate, pair.fft_len
    signed = k if k < length - length // (2 * unit.ifft_len) else k - length
    offset = unit.center - unit.base if kind == "autocorr" else rate * signed / length
    seen, lowest = offset + pair.chirp_rate * time, -rate / (2 * unit.ifft_len)
    if not lowest <= seen <= lowest + rate:
        seen = lowest + (seen - lowest) % rate
    signal = {"kind": kind, "fft_len": length, "chirp_rate": pair.chirp_rate, "bin": k, "time_s": time}
    signal |= {"freq": unit.base + offset, "detection_freq": unit.base + seen, "mean_power": 1.0} | fields
    signal |= pointing(unit.coords, time) if unit.coords else {}
    return {name: np.asarray(value).item() for name, value in signal.items()}


def search_spectra(found, unit, pair, powers, kinds):
    """Spikes and autocorrelations, which take turns spectrum by spectrum."""
    length, tests = pair.fft_len, []
    if "spike" in kinds and length >= ceil(unit.spike_thresh):
        tests.append(("spike", powers / powers.mean(1, keepdims=True), unit.spike_thresh, unit.spikes_per_spectrum))
    if "autocorr" in kinds and length == unit.autocorr_fftlen:
        lags = dct(powers, type=2)[:, : length // 2] ** 2
        levels = lags / (lags.sum(1, keepdims=True) / length)
        tests.append(("autocorr", levels, unit.autocorr_thresh, unit.autocorr_per_spectrum))
    peaks = [levels[:, 1:].max(1) for _, levels, _, _ in tests]
    notable = [slack(peak, min(peak.max(), test[2])) > -NEAR for peak, test in zip(peaks, tests, strict=True)]
    for m, which in np.argwhere(np.transpose(notable)):
        kind, levels, threshold, count = tests[which]
        time = (m + 0.5) * length / unit.sample_rate
        strongest_first = 1 + np.unique(-levels[m, 1:], return_index=True)[1]
        for rank, k in enumerate(strongest_first[: count + 1]):  # One more than can be reported: the runner-up.
            own = {"delay": k / unit.sample_rate} if kind == "autocorr" else {}
            signal = describe(unit, pair, kind, k, time, peak_power=levels[m, k], **own)
            found.contenders[kind].append(Contender(levels[m, k], signal if rank < count else None))
            if rank < count:
                found.approach(slack(levels[m, k], threshold))
                if levels[m, k] > threshold:
                    found.approach(slack(levels[m, k], levels[m, strongest_first[rank + 1 : rank + 2]]))
                    found.report(signal)


def log_upper_gamma(a, x):
    """ln Q(a, x) for x >= a + 1, by the continued fraction, since Q itself underflows for strong signals."""
    tail = 0
    for n in range(60, 0, -1):
        tail = n * (n - a) / (x + 2 * n + 1 - a - tail)
    return a * np.log(x) - x - lgamma(a) - np.log(x + 1 - a - tail)


def gaussian_score(unit, chisqr, null_chisqr):
    def log_chance(value, lost_freedoms):
        half = (unit.gauss_pot_length - lost_freedoms) / 2
        return log_upper_gamma(half, np.maximum(value * unit.gauss_pot_length / 2, half + 1))

    at_thresholds = log_chance(unit.gauss_chi_sq_thresh, 2) - log_chance(unit.gauss_null_chi_sq_thresh, 1)
    return log_chance(chisqr, 2) - log_chance(null_chisqr, 1) - at_thresholds


def gaussian_candidacy(found, unit, profiles, ratios, positions, reach):
    """The slack [bin, position] of being a candidate, given the ratios of height to floor."""
    gamma, points = unit.gauss_peak_power_thresh / 3, np.arange(unit.gauss_pot_length)
    bright = slack(profiles.max(1), unit.gauss_power_thresh)
    behind = points - points[:, None]
    brightest = (profiles @ ((behind >= 0) & (behind < reach))).argmax(1)
    likeliest = np.clip(brightest - reach // 2, positions[0], positions[-1]) - positions[0]
    promising = slack(ratios[np.arange(len(ratios)), likeliest], gamma / 2)
    high = slack(ratios, gamma)
    if not found.had_gaussian_candidate:  # The first candidate of a run need only be in a bright bin and not negative.
        for row, column in np.argwhere((bright[:, None] > 0) & (ratios >= 0))[:1]:
            promising[row] = high[row, column] = 1
            found.had_gaussian_candidate = True
            found.approach([*bright[: row + 1], *ratios[row, : column + 1]])
    return np.minimum(np.minimum(bright, promising)[:, None], high)


def search_gaussians(found, unit, pair, powers):
    points = unit.gauss_pot_length
    sigma = f32(unit.beam / 2.35482 / (unit.true_angle_range / points))
    reach, edge, group = rnd(sigma), rnd(unit.pot_t_offset * sigma), len(powers) // points
    positions = np.arange(edge, points - edge)
    if not positions.size:
        return
    sums = powers[:, 1:].reshape(points, group, -1).sum(1).T
    profiles = sums / sums.mean(1, keepdims=True)
    distances = abs(np.arange(points) - positions[:, None])
    templates = np.exp(-0.693 * distances**2 / sigma**2)
    core, outskirts = templates * (distances <= reach), distances > 2 * reach
    floors = profiles @ outskirts.T / outskirts.sum(1)
    core_weight = np.exp(-0.693 * np.arange(-reach, reach + 1) ** 2 / sigma**2).sum()
    heights = (profiles @ core.T - floors * core.sum(1)) / core_weight
    candidacy = gaussian_candidacy(found, unit, profiles, heights / floors, positions, reach)

    rows, columns = near = np.nonzero(candidacy > -NEAR)
    heights, floors = heights[near], floors[near]
    expected, seen = (heights / floors)[:, None] * templates[columns], profiles[rows] / floors[:, None] - 1
    variances = 1 + 2 * np.sqrt(np.maximum(expected, 0))
    chisqr, null_chisqr = (group * (misfit**2 / variances).mean(1) for misfit in (seen - expected, seen))
    fitting = np.minimum(candidacy[near], slack(unit.gauss_chi_sq_thresh, chisqr))
    strong = slack(heights / floors, unit.gauss_peak_power_thresh)
    reportable = np.min([fitting, strong, slack(null_chisqr, unit.gauss_null_chi_sq_thresh)], axis=0)
    scores = gaussian_score(unit, chisqr, null_chisqr)
    for i in np.flatnonzero(fitting > -NEAR):
        fields = {"peak_power": heights[i], "mean_power": floors[i], "sigma": sigma, "chisqr": chisqr[i]}
        fields |= {"null_chisqr": null_chisqr[i], "max_power": profiles[rows[i]].max()}
        time = (positions[columns[i]] + 0.5) * f32(unit.duration) / points
        signal = describe(unit, pair, "gaussian", rows[i] + 1, time, **fields)
        reported_before = any(one["kind"] == "gaussian" for one in found.signals)
        eligibility = reportable[i] if reported_before else fitting[i]
        found.contenders["gaussian"].append(Contender(scores[i], signal, eligibility))
        found.approach(reportable[i])
        if reportable[i] >= 0:
            found.report(signal)


def segment_shape(unit, spectra):
    """Width and advance."""
    duration = f32(unit.duration)
    beams_a_second = f32(f32(unit.true_angle_range / duration) / unit.beam)
    per_beam = spectra if beams_a_second * duration < unit.pulse_beams else spectra / duration / beams_a_second
    width = min(rnd(per_beam * unit.pulse_beams), spectra)
    return width, width - rnd(per_beam * unit.pot_overlap_factor)


def triplets_among(hot):
    """(first, last, the indices that may hold the peak), in reported order."""
    for first, last in combinations(np.flatnonzero(hot), 2):
        middle = (first + last) // 2
        if not hot[first + 1 : middle].all() and not hot[middle + 1 : last].all():
            if hot[middle]:
                yield first, last, [first, last, middle]
            if (first + last) % 2 and hot[middle + 1]:
                yield first, last, [first, last, middle, middle + 1]


def search_triplets(found, unit, levels, describe_at):
    slacks = slack(levels, unit.triplet_thresh)
    hot = slacks >= 0
    triplets = list(triplets_among(hot))
    for i in np.flatnonzero(abs(slacks) < found.margin):  # A near miss counts only if it would change the triplets.
        if list(triplets_among(hot ^ (np.arange(len(hot)) == i))) != triplets:
            found.approach(slacks[i])
    for first, last, members in triplets:
        signal = describe_at("triplet", (first + last) / 2, (last - first) / 2, peak_power=levels[members].max())
        found.contenders["triplet"].append(Contender(signal["peak_power"], signal))
        found.report(signal)


def fold_trials(segments):
    """(period, terms, points, the highest mean level of each segment), in the order of trial."""
    width = len(segments)
    for r in (3, 4, 5):
        for p in range(width * (r - 1) // r, width * (r - 1) // (r + 1), -1):
            starts = [(2 * turn * p + r - 1) // (2 * (r - 1)) for turn in range(r)]
            profile = sum(segments[start : start + p // (r - 1)] for start in starts)
            for halvings in range(max(0, width.bit_length() - 5) + 1):
                points = len(profile)
                yield p / (r - 1) / 2**halvings, r << halvings, points, profile.max(0) / (r << halvings)
                profile = profile[: points // 2] + profile[(points + 1) // 2 :]


class Folds:
    """Every trial of every segment of one pair."""

    def __init__(self, unit, segments):
        self.periods, self.terms, self.points, peaks = map(np.array, zip(*fold_trials(segments), strict=True))
        totals = [fold_threshold(unit.pulse_thresh, n, d) for n, d in zip(self.terms, self.points, strict=True)]
        self.peaks, self.thresholds, self.middle = peaks.T, totals / self.terms, len(segments) // 2
        self.slacks = slack(self.peaks, self.thresholds).max(1)
        self.scores = (self.peaks - 1) / (self.thresholds - 1)

    def pulse(self, segment, trial, describe_at):
        height, root = self.peaks[segment, trial] - 1, np.sqrt(self.terms[trial])
        fields = {"snr": height * root, "thresh": (self.thresholds[trial] - 1) * root, "len_prof": self.points[trial]}
        return describe_at("pulse", self.middle, self.periods[trial], peak_power=height, **fields)

    def search(self, found, segment, describe_at):
        excess = self.peaks[segment] - self.thresholds
        trial = excess.argmax()
        found.approach(self.slacks[segment])
        if excess[trial] > 0:
            found.approach(np.delete(excess - excess[trial], trial) / self.peaks[segment, trial])
            found.report(self.pulse(segment, trial, describe_at))


def search_segments(found, unit, pair, powers, kinds):
    """Triplets and pulses, which take turns segment by segment."""
    width, advance = segment_shape(unit, len(powers))
    triplets = "triplet" in kinds and max(unit.triplet_min, ceil(3 * unit.triplet_thresh)) <= width <= unit.triplet_max
    pulses = "pulse" in kinds and pair.pulses
    if not triplets and not pulses:
        return
    starts = [*range(0, len(powers) - width, advance or 1), len(powers) - width]
    # [time, segment], with the segments in reported order.
    segments = np.stack([powers[start : start + width, 1:] for start in starts], axis=2).reshape(width, -1)
    means, tick = segments.mean(0), pair.fft_len / unit.sample_rate
    segments /= means

    def describer(segment):
        row, column = divmod(segment, len(starts))

        def describe_at(kind, middle, period, **fields):
            time = (starts[column] + middle + 0.5) * tick
            return describe(unit, pair, kind, row + 1, time, mean_power=means[segment], period=period * tick, **fields)

        return describe_at

    may_have_triplet = triplets & ((segments > (1 - NEAR) * unit.triplet_thresh).sum(0) >= 3)
    may_have_pulse = np.zeros_like(may_have_triplet)
    if pulses:
        folds = Folds(unit, segments)
        may_have_pulse = folds.slacks > -NEAR
        for at in map(tuple, np.argwhere(folds.scores > (1 - NEAR) * folds.scores.max())):
            found.contenders["pulse"].append(Contender(folds.scores[at], folds.pulse(*at, describer(at[0]))))
    for segment in np.flatnonzero(may_have_triplet | may_have_pulse):
        if may_have_triplet[segment]:
            search_triplets(found, unit, segments[:, segment], describer(segment))
        if may_have_pulse[segment]:
            folds.search(found, segment, describer(segment))


def analyse(smoothed, settings, kinds=KINDS):
    """The margin is the least relative change in a statistic that would alter a report or a best signal."""
    unit, pairs = Unit(settings), schedule(settings)
    found = Analysis(len(pairs), unit.max_signals)
    # The score to beat enters first, as a contender without a signal, so that it wins a tie.
    to_beat = {"gaussian": -12, "pulse": unit.pulse_display_thresh}
    found.contenders = {kind: [Contender(to_beat.get(kind, -1), None)] for kind in kinds}
    try:
        for pair in pairs:
            powers = powers_of(smoothed, unit, pair)
            search_spectra(found, unit, pair, powers, kinds)
            if "gaussian" in kinds and pair.gaussians:
                search_gaussians(found, unit, pair, powers)
            search_segments(found, unit, pair, powers, kinds)
    except SignalOverflow:
        found.overflow = True
        return found
    for kind in kinds:
        # A Gaussian's score may be near zero, but moves by about G/2 for each unit of chi-square.
        found.choose_best(kind, unit.gauss_pot_length / 2 if kind == "gaussian" else 1e-300)
    return found

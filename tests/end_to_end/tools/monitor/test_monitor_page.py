"""The monitor's page in headless Chromium."""

import json
import signal

import numpy as np
import pytest
from browser import start_chromium
from farms import signal_rank
from support import PATIENCE, PIPELINES, wait_until
from watched import HOSTILE, Watched, hostile_pipeline

# The middle of a canvas's pixels of one colour, in the units of its axes. Those above the plot count too.
MIDDLE_OF_COLOUR = """
const [id, colour] = arguments;
const canvas = document.getElementById(id);
const {scales, chartArea} = Chart.getChart(canvas);
const {data, width} = canvas.getContext("2d").getImageData(0, 0, chartArea.right, chartArea.bottom);
const found = [];
for (let at = 0; at < data.length / 4; ++at)
  if (data[4 * at + 3] > 200 && colour.every((part, index) => Math.abs(data[4 * at + index] - part) < 6))
    found.push(at);
const middle = (of) => found.reduce((sum, at) => sum + of(at) + 0.5, 0) / found.length;
return found.length ? [scales.x.getValueForPixel(middle((at) => at % width)),
                       scales.y.getValueForPixel(middle((at) => Math.floor(at / width)))] : null;
"""
MARK, BRIGHTEST, TRACE = (255, 79, 216), (255, 244, 150), (108, 182, 255)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, run):
        self.url = run.url
        self.driver.get(run.url)

    def text(self, selector):
        return self.driver.execute_script("return document.querySelector(arguments[0])?.textContent ?? ''", selector)

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.text(selector), f"'{text}' in {selector}")

    def middles(self, canvas, *colours):
        """Of one and the same drawing."""
        script = f"return arguments[1].map((colour) => (function () {{ {MIDDLE_OF_COLOUR} }})(arguments[0], colour))"
        return self.driver.execute_script(script, canvas, colours)

    def leave(self):
        """Returns the console's complaints, and the addresses that were asked for."""
        self.driver.get("about:blank")
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        asked = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [one["request"]["url"] for one in asked if one["documentURL"].startswith("http")]
        return [entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"], urls


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium, sluice):
    """It is left before the runs end, and must have had no error and asked no one else."""
    page = Page(chromium)
    page.may_find_no_server = False
    yield page
    errors, urls = page.leave()
    assert [error for error in errors if not (page.may_find_no_server and "net::ERR_" in error["message"])] == []
    assert len(urls) > 5
    assert [url for url in urls if not url.startswith(page.url)] == []


def repeating(sluice, frame, stages, **keys):
    source = sluice.source([frame] * 20 * PATIENCE, rate=20, **keys)
    return Watched(sluice, {"source": source, "stages": stages, "run": {"budget": "10s"}})


def test_a_tower_map_rings_its_jet(sluice, page):
    frame = np.ones((40, 32), np.uint16)
    frame[28:31, 5:8], frame[29, 6] = 20, 90
    axes = ["time", {"name": "eta", "start": 2, "step": -0.1}, {"name": "phi", "wrap": True}]
    stages = [{"type": "window_sum", "size": {"eta": 3, "phi": 3}}, {"name": "jet", "type": "max_find", "above": 200}]
    page.open(repeating(sluice, frame, stages, axes=axes))
    page.wait_for("#caption", "1 marked")
    for eta, phi in page.middles("picture", MARK, BRIGHTEST):
        assert (eta, phi) == (pytest.approx(-0.9, abs=0.03), pytest.approx(6, abs=0.3))

    page.wait_for("#candidates tr:nth-child(2)", "jet")
    assert page.text("#candidates tr:nth-child(2)").endswith("-0.9" + "6" + "250")
    assert "of 10 s" in page.text("#graph .total")
    wait_until(lambda: page.middles("trend-input", TRACE)[0] and page.middles("trend-triggers", MARK)[0], "the history")


def test_a_trace_points_at_its_pulse(sluice, page):
    record = np.zeros(400, np.int16)
    record[120] = 500
    axes = ["time", {"name": "sample", "step": 2, "unit": "ns"}]
    page.open(repeating(sluice, record, [{"type": "threshold", "above": 100}], axes=axes))
    page.wait_for("#caption", "1 marked")
    (mark, _), (_, level) = page.middles("picture", MARK, TRACE)
    assert mark == pytest.approx(240, abs=2)
    assert 20 < level < 250  # a baseline alone would have 0


def test_a_waterfall_flattens_its_bandpass_and_marks_a_burst(sluice, network, page):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": [32]}
    source["axes"] = [{"name": "time", "step": 0.01, "unit": "s"}, {"name": "freq", "start": 900, "step": -10}]
    source["axes"][1]["unit"] = "MHz"
    stages = [{"type": "dedisperse", "dm_min": 20, "dm_max": 20}, {"type": "max_find", "above": 32 * 1700}]
    run = Watched(sluice, {"source": source, "stages": stages})
    page.open(run)
    sender = network.sender(address)
    random = np.random.default_rng(1)

    def spectra(count):
        return 100 * np.arange(32) + random.integers(-10, 10, (count, 32))

    def has_begun():
        sender.send(spectra(1))
        return "up to frame" in page.text("#caption")

    wait_until(has_begun, "the waterfall")
    delays = np.rint(4148.808 * 20 * ((900.0 - 10 * np.arange(32)) ** -2 - 900.0**-2) / 0.01).astype(int)
    burst = spectra(50)
    burst[10 + delays, np.arange(32)] += 200
    run.wait_for("/picture", bool, "a picture")
    sender.send(burst)
    page.wait_for("#caption", "1 marked")
    picture = run.wait_for("/picture", lambda picture: picture["marks"], "the mark")
    assert picture["kind"] == "waterfall"
    seconds = -picture["x"]["from"]
    (mark,) = picture["marks"]
    track = np.array(mark["track"])
    assert seconds * (track[-1, 0] - track[0, 0]) == pytest.approx(0.01 * delays[-1])
    assert seconds * (mark["x"] - 1) == pytest.approx(-0.395)

    (marked, _), (lit, frequency) = page.middles("picture", MARK, BRIGHTEST)
    assert marked == pytest.approx(-0.395, abs=0.02 + seconds / 200)
    assert lit == pytest.approx(-0.395 + 0.01 * delays.mean(), abs=0.02 + seconds / 200)
    assert frequency == pytest.approx(745, abs=25)


def test_hostile_names_stay_text(sluice, page):
    page.open(Watched(sluice, *hostile_pipeline(sluice)))
    page.wait_for("#caption", HOSTILE + "u")
    page.wait_for("#candidates", HOSTILE + "s")
    assert HOSTILE + "x" + "__proto__" in page.text("#candidates tr")
    assert HOSTILE + "s" in page.text("#graph")
    assert HOSTILE.replace("/", "") + "\ufffd\ufffd.yaml" in page.text("#identity")
    assert page.driver.execute_script("return document.querySelectorAll('img, b').length") == 0
    title = page.driver.execute_script("return Chart.getChart('picture').options.scales.x.title.text")
    assert title == f"{HOSTILE}x ({HOSTILE}v)"


def test_it_tells_an_end_from_a_crash_and_takes_up_the_next_run(sluice, page):
    page.may_find_no_server = True
    options = (PIPELINES / "jets.yaml", "--set=source.rate=50", "--set=source.frames=1000000")
    first = Watched(sluice, *options)
    page.open(first)
    page.wait_for("#graph", "sums")
    first.process.popen.kill()
    page.wait_for("#state", "cannot be reached")

    second = Watched(sluice, *options, "--set=jet.name=again", port=first.port)
    page.wait_for("#graph", "again")
    assert page.text("#state") != "cannot be reached"
    second.stop()
    page.wait_for("main.stale", "again")
    assert page.text("#state") == "ended"


def test_a_farms_ranks_are_listed_with_those_in_trouble_first(farm, page):
    source = {"type": "simulate", "shape": [4], "rate": 100, "seed": "${rank}"}
    run = Watched(farm, {"source": source, "stages": [{"type": "max_find"}], "farm": {"wait": "1s"}}, ranks=3)
    page.open(run)
    page.wait_for("#ranks tr:nth-child(4)", "working")
    page.wait_for("#caption", "the frames stay on their ranks")
    signal_rank(run.process, 2, signal.SIGSTOP)
    page.wait_for("#ranks tr:nth-child(2) .trouble", "silent")
    assert page.text("#ranks tr:nth-child(2) td") == "2"
    page.wait_for("#state", "missing ranks")

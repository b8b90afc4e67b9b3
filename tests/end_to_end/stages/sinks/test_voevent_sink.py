"""VOEvents, as voevent-parse reads them."""

import numpy as np
import pytest
from support import EVERY_FRAME, PIPELINES

voeventparse = pytest.importorskip("voeventparse")
coordinates = pytest.importorskip("astropy.coordinates")

SENDER = {"role": "observation", "ivorn": "ivo://observatory.example/frb", "beam_radius": 0.25}


def alerts(sluice):
    """In the order of their times. Each is valid, and the folder holds nothing else."""
    events = [voeventparse.loads(path.read_bytes()) for path in sorted((sluice.folder / "alerts").iterdir())]
    for event in events:
        voeventparse.assert_valid_as_v2_0(event)
    return events


def values(event, group):
    return {name: parameter["value"] for name, parameter in voeventparse.get_grouped_params(event)[group].items()}


def bursts_at(sluice, seconds, source=(), **keys):
    """A DM-time plane with a burst in each of those seconds."""
    plane = np.zeros((1000, 4), np.float32)
    plane[list(seconds), 2] = 9
    axes = [{"name": "time", "step": 1, "unit": "s"}, {"name": "dm", "step": 100}]
    source = sluice.source(plane, **{"axes": axes, "start_mjd": 60000} | dict(source))
    return {"source": source, "stages": [EVERY_FRAME], "sinks": [{"type": "voevent", "folder": "alerts", **keys}]}


def account(result):
    return result.report["sinks"][0]["delivered"], result.report["sinks"][0]["undelivered"]


def test_an_alert_describes_its_burst(sluice):
    search = (PIPELINES / "frb.yaml").read_text() + "sinks: [{type: voevent, folder: alerts}, {type: file, path: '-'}]"
    settings = ["source.start_mjd=60000.5", "source.pointing={name: R3, ra: 29.503, dec: 65.717}", "run.annotate=true"]
    [burst] = sluice.run(search, "--set=dedisperse.dm_max=400", *(f"--set={one}" for one in settings)).candidates
    [event] = alerts(sluice)
    assert (event.attrib["role"], event.attrib["ivorn"].endswith(burst["id"])) == ("test", True)
    assert voeventparse.get_event_time_as_utc(event).strftime("%Y-%m-%dT%H:%M:%S.%fZ") == burst["utc"]
    assert voeventparse.get_event_position(event)[:4] == (29.503, 65.717, 180, "deg")
    galactic = coordinates.SkyCoord(29.503, 65.717, unit="deg", frame="fk5").galactic
    assert {name: float(value) for name, value in values(event, "event parameters").items()} == pytest.approx(
        {"dm": burst["coord"]["dm"], "snr": burst["value"], "width": 0.5 * burst["width"]}
        | {"gl": galactic.l.deg, "gb": galactic.b.deg},
        abs=1e-3,
    )
    band = {"sampling_time": "0.5", "bandwidth": "256", "nchan": "256", "centre_frequency": "1372.5"}
    assert values(event, "observatory parameters").items() >= band.items()
    assert values(event, "observation parameters") == {"target_name": "R3"}


def test_a_real_alert_names_its_sender(sluice):
    name = 'A <b> & "c" é ' + "long " * 40
    pointing = {"name": name + "\x01", "ra": 10, "dec": 20}
    sluice.run(bursts_at(sluice, [5], {"pointing": pointing}, contact_name=name, **SENDER))
    [event] = alerts(sluice)
    assert (event.attrib["role"], event.Who.Author.contactName.text) == ("observation", name)
    assert event.attrib["ivorn"].startswith("ivo://observatory.example/frb#FRB2302250000/")
    assert voeventparse.get_event_position(event).err == 0.25
    assert values(event, "observation parameters")["target_name"].startswith(name)


def test_a_name_that_is_not_utf8_leaves_the_alert_valid(sluice):
    sluice.run(bursts_at(sluice, [5]), "--set", b"source.pointing.name=caf\xe9".decode(errors="surrogateescape"))
    [event] = alerts(sluice)
    assert values(event, "observation parameters")["target_name"].startswith("caf")


def test_the_rate_is_limited_by_the_datas_time(sluice):
    result = sluice.run(bursts_at(sluice, [0, 1, 2, 3, 50, 110, 111, 900, 901, 902], max_rate=0.01, at_once=2))
    seconds = [voeventparse.get_event_time_as_utc(event).timestamp() % 86400 for event in alerts(sluice)]
    assert (seconds, account(result)) == ([0, 1, 110, 900, 901], (5, {"rate_limit": 5}))
    assert result.stderr.count("faster than the voevent sink's 'max_rate'") == 1


def test_a_second_search_sends_nothing_twice(sluice):
    def stamps():
        return {path: path.stat().st_ino for path in (sluice.folder / "alerts").iterdir()}

    sluice.run(bursts_at(sluice, [5, 6]))
    first = stamps()
    sluice.run(bursts_at(sluice, [5, 6]))
    assert (len(first), stamps()) == (2, first)


@pytest.mark.parametrize(
    ("source", "keys", "words"),
    [
        ({}, {"role": "observation"}, "needs 'ivorn'"),
        ({}, {"ivorn": "observatory"}, "like ivo://institute/instrument"),
        ({}, {"on": "hot"}, "unknown publishing stage 'hot'"),
        ({}, {"folder": "pipeline.yaml"}, "cannot write files in 'pipeline.yaml'"),
        ({"axes": [{"name": "time", "step": 1, "unit": "s"}, "channel"]}, {}, "dm"),
        ({"axes": ["time", {"name": "dm", "step": 1}]}, {}, "they have no dates"),
    ],
)
def test_mistakes(sluice, source, keys, words):
    assert words in sluice.refusal(bursts_at(sluice, [5], source, **keys))
    assert not (sluice.folder / "alerts").exists()

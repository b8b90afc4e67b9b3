"""A run that is offered more than it can take, or whose device fails. `drill` makes the trouble."""

import numpy as np
import pytest
from sockets import Live
from support import EVERY_FRAME, times, wait_until

BLOCK, SLOTS = 10, 4
RING = {"block": BLOCK, "slots": SLOTS, "in_flight": 1}


def twice_the_rate(policy):
    """The slow stage takes 100 frames a second, and every frame is a candidate."""
    source = {"type": "simulate", "baseline": 1, "noise": 0, "frames": 200, "rate": "200 Hz", "on_overload": policy}
    stages = [{"name": "quick", "type": "drill"}, {"name": "slow", "type": "drill", "delay": "10 ms"}, EVERY_FRAME]
    return {"source": source, "stages": stages, "run": RING}


@pytest.mark.parametrize("policy", ["hold", "drop_newest", "drop_oldest"])
def test_twice_the_sustainable_rate(sluice, device, policy):
    result = sluice.run(twice_the_rate(policy), device=device)
    frames, overload = result.report["frames"], result.report["overload"]
    assert (frames["offered"], frames["missing"]) == (200, 0)
    assert (frames["dropped"] == 0) == (policy == "hold")
    assert result.report["dropped_by"]["overload"] == frames["dropped"]
    assert result.report["live_fraction"] == frames["processed"] / 200
    assert times(result.candidates) == sorted(set(times(result.candidates)))
    assert len(result.candidates) == frames["processed"]
    assert (overload["policy"], overload["cause"]) == (policy, "stage 'slow'")
    assert (overload["held_back_s"] > 0) == (policy == "hold")
    assert "stage 'slow' took" in result.stderr


def test_shedding_names_its_cause_too(sluice):
    pipeline = twice_the_rate("hold") | {"run": {"block": BLOCK, "slots": 64, "budget": "20 ms", "on_miss": "shed"}}
    result = sluice.run(pipeline)
    assert result.report["dropped_by"]["shed"] > 0
    assert "blocks were shed; stage 'slow' took" in result.stderr


@pytest.mark.parametrize(("policy", "kept"), [("drop_newest", range(10, 40)), ("drop_oldest", range(170, 200))])
def test_which_frames_are_dropped(sluice, network, policy, kept):
    """The flood comes while the first block is in the slow stage."""
    stages = [{"name": "slow", "type": "drill", "delay": "200 ms"}, EVERY_FRAME]
    live = Live(sluice, network, stages, source={"on_overload": policy}, run=RING)
    live.sender.send(np.ones(BLOCK))
    wait_until(lambda: live.frames()["offered"] == BLOCK, "the first block")
    live.sender.send(np.ones(190))
    wait_until(lambda: live.frames()["offered"] == 200, "the flood")
    live.ask("set", settings=["slow.delay=null"])
    result = live.finish()
    assert times(result.candidates) == [*range(BLOCK), *kept]
    assert result.report["frames"]["dropped"] == 160


def test_a_sink_that_holds_the_run_up_is_named(sluice, network):
    outlet = network.address()
    sinks = [{"type": "zmq", "bind": outlet, "on_slow": "block", "queue": 1, "wait_for_subscribers": 1}]
    source = {"type": "simulate", "baseline": 1, "noise": 0, "rate": "200 kHz", "on_overload": "drop_newest"}
    live = Live(sluice, network, [EVERY_FRAME], source=source, sinks=sinks, run={"block": 100})
    subscriber = network.subscriber(outlet, rcvhwm=1)
    wait_until(lambda: live.frames()["dropped"] > 400_000, "two seconds of drops")
    assert live.ask("get")["status"]["overload"]["cause"] == f"the zmq sink to {outlet}"
    live.ask("stop")
    subscriber.read_to_end()
    assert live.process.finish().report["overload"]["cause"] == f"the zmq sink to {outlet}"


def test_only_a_live_source_may_drop(sluice):
    source = sluice.source(np.ones(5), on_overload="drop_oldest")
    assert "only a live or paced source" in sluice.refusal({"source": source, "stages": [EVERY_FRAME]})


@pytest.mark.parametrize("wait", ["adaptive", "sleep", "spin"])
@pytest.mark.parametrize("rate", [{}, {"rate": "100 kHz"}], ids=["flat_out", "paced"])
def test_a_device_that_fails_ends_an_endless_run(sluice, device, rate, wait):
    source = {"type": "simulate", "baseline": 1, "noise": 0, **rate}
    stages = [{"type": "drill", "fail_at": 500}, EVERY_FRAME]
    result = sluice.run(
        {"source": source, "stages": stages, "run": {"block": 50, "wait": wait}}, device=device, status=1
    )
    cause = "stage 'drill': it failed, as 'fail_at' asked" if device == "cpu" else "the GPU failed while"
    assert cause in result.stderr
    assert cause in result.report["error"]
    frames = result.report["frames"]
    assert 0 < frames["processed"] <= 500 < frames["offered"]
    assert result.report["dropped_by"]["abandoned"] == frames["dropped"]
    assert times(result.candidates) == list(range(frames["processed"]))


def test_a_failure_can_be_injected_into_a_live_run(sluice, network, device):
    outlet = network.address()
    sinks = [{"type": "zmq", "bind": outlet, "wait_for_subscribers": 1}]
    live = Live(sluice, network, [{"type": "drill"}, EVERY_FRAME], sinks=sinks, device=device)
    subscriber = network.subscriber(outlet)
    live.process_all([1, 2, 3])
    live.ask("set", settings=["drill.fail_at=1"])
    live.sender.send([4, 5])
    result = live.process.finish(status=1)
    assert result.report["frames"] == {"offered": 5, "processed": 3, "dropped": 2, "missing": 0}
    assert subscriber.read_to_end() == {"hit": 3}

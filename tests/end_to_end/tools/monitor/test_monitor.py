"""The monitor as Prometheus, a health probe and the page's own requests see it."""

import contextlib
import json
import math
import os
import re
import socket

import numpy as np
import pytest
from support import EVERY_FRAME, PATIENCE, ROOT
from telescope_files import dada, sigproc
from watched import HOSTILE, Watched, hostile_pipeline

QUIET = {"source": {"type": "simulate", "rate": 1000}, "stages": [{"type": "max_find", "above": 100}]}


def scrape(run):
    """Each sample's value, by its name and then the values of its labels."""
    parser = pytest.importorskip("prometheus_client.parser")
    families = parser.text_string_to_metric_families(run.ask("/metrics").text)
    samples = [((s.name, *s.labels.values()), s.value) for family in families for s in family.samples]
    assert len(dict(samples)) == len(samples)
    return dict(samples)


def fed(sluice, network, *stages, shape=(), run=(), **keys):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": shape, **keys}
    return Watched(sluice, {"source": source, "stages": stages, "run": dict(run)}), network.sender(address)


def test_metrics_and_history_agree_with_the_report(sluice, network):
    run, sender = fed(sluice, network, EVERY_FRAME | {"budget": "1ns", "on_miss": "count"}, run={"block": 4})
    sender.send([0, 5, 0, 7] * 10)
    sender.send([1, 0], first=50)
    run.wait_for("/status", lambda status: (status["frames"]["processed"], status["candidates"]) == (42, 21), "it all")
    run.wait_for_health(503, "losing input: 10 frames never arrived")

    def totals(name):
        steps = json.loads(run.ask(f"/history/{name}").text)
        return [sum(step[count] for step in steps) for count in ("offered", "missing", "candidates")]

    run.process.wait_until(lambda: totals("minutes") == totals("day") == totals("month") == [42, 10, 21], "the history")
    metrics = scrape(run)
    report = run.stop().report

    for count in ("offered", "processed", "missing"):
        assert metrics[f"sluice_frames_{count}_total",] == report["frames"][count] > 0
    for cause, count in report["dropped_by"].items():
        assert metrics["sluice_frames_dropped_total", cause] == count
    assert metrics["sluice_gaps_total",] == report["gaps"] == 1
    assert metrics["sluice_candidates_total",] == metrics["sluice_stage_candidates_total", "hit"] == 21
    assert metrics["sluice_candidate_age_seconds_count",] == 21
    assert metrics["sluice_candidate_age_seconds_sum",] <= 21 * report["candidate_age_us"]["max"] / 1e6 + 1e-9
    assert metrics["sluice_live_fraction",] == pytest.approx(42 / 52)
    assert (metrics["sluice_healthy",], metrics["sluice_state", "running"]) == (0, 1)

    stage = report["stages"][0]
    assert metrics["sluice_stage_budget_seconds", "hit"] == pytest.approx(1e-9)
    assert metrics["sluice_stage_budget_misses_total", "hit"] == stage["misses"] > 10
    buckets = {float(key[2]): n for key, n in metrics.items() if key[0] == "sluice_stage_latency_seconds_bucket"}
    assert list(buckets.values()) == sorted(buckets.values())
    assert buckets[math.inf] == metrics["sluice_stage_latency_seconds_count", "hit"] == stage["blocks"]
    median = stage["latency_us"]["p50"] / 1e6
    for limit, count in buckets.items():
        assert (2 * count >= stage["blocks"]) == (limit > median) or limit == pytest.approx(median, rel=0.03)

    manual = (ROOT / "docs/monitor.md").read_text()
    for name, *_ in metrics:
        assert re.sub("^sluice_|_(bucket|sum|count)$", "", name) + "`" in manual


def test_hostile_names_stay_text_in_labels(sluice):
    run = Watched(sluice, *hostile_pipeline(sluice))
    run.process.wait_until(lambda: any(key[0] == "sluice_sink_delivered_total" for key in scrape(run)), "the sink")
    metrics = scrape(run)
    assert metrics["sluice_stage_info", HOSTILE + "s", "max_find", "cpu"] == 1
    (destination,) = (key[3] for key in metrics if key[0] == "sluice_sink_delivered_total")
    assert destination.endswith(HOSTILE.replace("/", "") + "\ufffd\ufffd.jsonl")


@pytest.mark.slow
def test_health_tells_whether_the_run_keeps_up(sluice, network):
    silent, _ = fed(sluice, network, EVERY_FRAME)
    Watched(sluice, QUIET | {"run": {"slots": 4096}}).wait_for_health(200, "keeping up")
    late = {"run": {"slots": 4096, "budget": "1ns", "on_miss": "count"}}
    Watched(sluice, QUIET | late).wait_for_health(200, "over budget: over 1% of blocks are late: end to end")
    waiting = {"sinks": [{"type": "zmq", "bind": network.address(), "wait_for_subscribers": 1}]}
    Watched(sluice, QUIET | waiting).wait_for_health(503, "starting")

    for policy, state in [("drop_newest", "dropping"), ("hold", "falling behind")]:
        flood = {"type": "simulate", "shape": [64, 64], "pool": 64, "rate": 1e8, "on_overload": policy}
        run = Watched(sluice, QUIET | {"source": flood}, "--set=run.threads=1")
        run.wait_for_health(503, state)
        run.process.wait_until(lambda run=run: "held up by" in run.ask("/healthz").text, "the cause")
        run.process.popen.kill()
    silent.wait_for_health(503, "no input")


def test_it_only_reads_and_only_for_its_own_name(sluice):
    run = Watched(sluice, QUIET)
    page = run.ask("/", **{"Accept-Encoding": "br, gzip", "Range": "bytes=0-1,0-1"})
    assert (page.status, page.text[:15]) == (200, "<!doctype html>")
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert (run.ask("/", "HEAD").status, run.ask("/", "HEAD").text) == (200, "")
    assert {run.ask("/", method).status for method in ("POST", "PUT", "DELETE", "OPTIONS")} == {405}
    assert {run.ask(path).status for path in ("/pipeline.yaml", "/history/", "/history/year")} == {404}
    assert {run.ask("/", Host=host).status for host in ("localhost:1", "[::1]:80", "127.0.0.1")} == {200}
    assert {run.ask("/", Host=host).status for host in ("sluice.invalid", "127.0.0.1.invalid:80")} == {403}
    with contextlib.suppress(ConnectionError):
        assert run.ask("/", **{f"X-{number}": "x" * 1000 for number in range(20)}).status == 400
    assert run.ask("/metrics").status == 200


def test_stalled_clients_hold_up_neither_others_nor_the_end(sluice):
    run = Watched(sluice, QUIET)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", run.port), PATIENCE)) for _ in range(20)]
        for client in clients:
            client.sendall(b"GET / HTTP/1.1\r\nHost: loc")
        assert run.ask("/metrics").status == 200
        run.stop()
        # Had the run waited for their time to be up, they would have had an answer.
        assert {client.recv(100) for client in clients} == {b""}


def test_its_threads_give_way(sluice):
    cores = sorted(os.sched_getaffinity(0))
    run = Watched(sluice, QUIET | {"run": {"cores": cores[:1]}})
    kept_to = []
    with socket.create_connection(("127.0.0.1", run.port), PATIENCE):  # so that a connection's thread is among them
        run.wait_for("/picture", bool, "a picture")
        for thread in map(int, os.listdir(f"/proc/{run.process.popen.pid}/task")):
            with contextlib.suppress(ProcessLookupError):
                if os.sched_getscheduler(thread) == os.SCHED_BATCH and os.getpriority(os.PRIO_PROCESS, thread) >= 10:
                    kept_to.append(os.sched_getaffinity(thread))
    assert len(kept_to) >= 4
    assert all(allowed == set(cores[1:] or cores) for allowed in kept_to)


def test_a_port_in_use_is_refused(sluice):
    port = Watched(sluice, QUIET).port
    message = sluice.refusal(QUIET, "--monitor", f"localhost:{port}", "--output", "kept.jsonl")
    assert f"127.0.0.1:{port}: Address already in use" in message
    assert not (sluice.folder / "kept.jsonl").exists()


@pytest.mark.parametrize("address", ["127.0.0.1", ":80", "127.0.0.1:65536", "127.0.0.1:1:2", "::1:80", "[::1", "80x"])
def test_a_bad_address_is_found_by_check(sluice, address):
    result = sluice("check", sluice.pipeline_file(QUIET | {"run": {"monitor": address}}), status=2)
    assert re.search(r"pipeline\.yaml:1: .*is not a port or a numeric address", result.stderr)


def replayed(sluice, name, stages, **keys):
    return Watched(sluice, {"source": {"type": "file", "path": name, "rate": 100, **keys}, "stages": stages})


def test_a_large_map_keeps_its_peaks_and_shows_nans(sluice):
    frame = np.zeros((2, 512, 256), np.float32)
    frame[1, 301, 77], frame[:, :4, :2], frame[0, 8, 8] = 9, np.nan, np.inf
    name = sluice.write("frames.npy", frame[None])
    run = replayed(sluice, [name] * 300, [{"type": "max_find", "count": 2}], rate=5)
    picture = run.wait_for("/picture", lambda picture: len(picture["marks"]) == 2, "the marks")
    expected = np.zeros((128, 128))
    expected[301 // 4, 77 // 2], expected[0, 0] = 9, np.nan
    np.testing.assert_array_equal(np.array(picture["values"], float).reshape(128, 128), expected)
    assert (picture["marks"][1]["x"], picture["marks"][1]["y"]) == (301.5 / 512, 77.5 / 256)


def test_packed_and_complex_samples_are_pictured_by_value(sluice):
    stages = [{"type": "intensity"}, {"type": "max_find", "above": 1000}]
    codes = np.tile(np.array([3, 0, 2, 1], np.uint8), (6000, 1))
    packed = sluice.write("packed.fil", sigproc(codes, nbits=2))
    voltages = np.tile(np.array([3, -4, 0, 2], np.int8), 6000)
    voltages = sluice.write("voltages.dada", dada(voltages, NBIT=8, NDIM=2, NPOL=2, NCHAN=1))
    runs = [replayed(sluice, name, stages) for name in (packed, voltages)]
    for run, expected in zip(runs, ([3, 0, 2, 1], [25, 4]), strict=True):
        picture = run.wait_for("/picture", bool, "a picture")
        assert (picture["kind"], picture["values"][: picture["rows"]]) == ("trace", expected)

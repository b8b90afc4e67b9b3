"""Stages from outside the tree, built against an installed copy."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from checkpoints import CHECKPOINTED
from installation import BUILD, Installation, cmake
from milkyway_models import SHIPPED
from sockets import Live
from support import EVERY_FRAME, PROGRAM, ROOT
from tuning import Tuned

EXAMPLE = ROOT / "stages/plugins/example"
SAMPLES = np.random.default_rng(2).integers(1, 100, 1001).astype("int16")

# It has no GPU kernels, says when its code runs, and registers the names that the environment gives it.
PROBE = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.25)
project(Probe LANGUAGES CXX)
find_package(Sluice REQUIRED)
sluice_add_plugin(probe probe.cpp)
""",
    "probe.cpp": """
#include <cstring>
#include <sluice/pipeline/registry.hpp>
using namespace sluice;

struct Multiply final : Transform {
  void declare(Parameters& parameters) override { parameters.add("factor", factor, "A factor.").changeable(); }
  void adopt(const Stage& twin) override { factor = static_cast<const Multiply&>(twin).factor; }
  Description plan(const StreamInfo& input, Checker&) override { return {input}; }
  Needs prepare(Form, u64) override { return {}; }
  void transform(const Work& work, std::byte* output, u32*) const override {
    for (u64 frame = 0; frame < work.window.frames; ++frame)
      reinterpret_cast<short*>(output)[frame] = reinterpret_cast<const short*>(work.window.samples)[frame] * factor;
  }
  u64 factor = 2;
};

const bool kRegistered = [] {
  std::fputs("the probe's code ran\\n", stderr);
  for (char* name = std::strtok(strdup(std::getenv("PROBE_NAMES")), " "); name; name = std::strtok(nullptr, " "))
    Registration<Multiply>(name, "Multiplies.");
  return true;
}();
""",
}


def prebuilt(library):
    """A machine with no build folder can be given plug-ins that were built elsewhere."""
    folder = os.environ.get("SLUICE_TEST_PLUGINS")
    return folder and Path(folder) / library


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory)


@pytest.fixture(scope="session")
def example(installed):
    architectures = re.findall(r"CMAKE_CUDA_ARCHITECTURES:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text())
    options = [f"-DCMAKE_CUDA_ARCHITECTURES={listed}" for listed in architectures]
    return installed.build("example", EXAMPLE, *options)


@pytest.fixture(scope="session")
def clip(request):
    return prebuilt("libclip.so") or request.getfixturevalue("example") / "build/libclip.so"


@pytest.fixture
def probe(request, monkeypatch):
    monkeypatch.setenv("PROBE_NAMES", "multiply")
    if library := prebuilt("libprobe.so"):
        return library
    return request.getfixturevalue("installed").build("probe", PROBE, "-DSLUICE_CUDA=OFF") / "build/libprobe.so"


def clipping(sluice, *plugins, **keys):
    stages = [{"type": "clip", "limit": 70} | keys, EVERY_FRAME]
    return {"plugins": plugins, "source": sluice.source(SAMPLES), "stages": stages, "run": {"block": 100}}


def values(result):
    return [candidate["value"] for candidate in result.candidates]


def test_the_docs_show_the_example_as_it_is():
    page = (ROOT / "docs/plugins.md").read_text()
    for name in ("CMakeLists.txt", "clip.hpp", "clip.cpp", "clip_gpu.cu", "clip.yaml"):
        assert (EXAMPLE / name).read_text() in page, name


def test_the_installed_program_runs_the_example_and_its_own_plugin(sluice, installed, example):
    def run(pipeline):
        return sluice.spawn("run", pipeline, "--device=cpu", program=installed.program).finish()

    assert max(values(run(example / "clip.yaml"))) == 30
    assert run(installed.prefix / "share/sluice/pipelines/milkyway.yaml").stdout == sluice.run(SHIPPED).stdout != ""
    libraries = sluice.spawn(installed.program, program="ldd").finish().stdout
    assert re.search(r"libsluice\.so => (\S+)", libraries)[1].startswith(str(installed.prefix))


def test_the_installed_headers_need_no_others_and_leave_the_engine_out(installed):
    root = installed.prefix / "include"
    headers = [path for path in root.rglob("*") if path.is_file()]
    included = {name for path in headers for name in re.findall(r'#include "(.+)"', path.read_text())}
    assert "sluice/pipeline/stage.hpp" in included
    assert [name for name in included if not (root / name).exists()] == []
    assert {path.parent.name for path in headers}.isdisjoint({"engine", "events", "planning", "spans"})


def test_an_installed_plugin_is_found_by_name(sluice, example, monkeypatch):
    cmake("--install", example / "build", "--prefix", sluice.folder / "prefix")
    (library,) = sluice.folder.glob("prefix/*/sluice-plugins/libclip.so")
    shutil.copy(library, sluice.folder)  # where no name may find it
    assert "no plug-in 'clip' is installed" in sluice.refusal(clipping(sluice, "clip"))
    monkeypatch.setenv("SLUICE_PLUGIN_PATH", f"/absent::{library.parent}")
    assert max(values(sluice.run(clipping(sluice, "clip")))) == 70


def test_the_milkyway_plugin_builds_outside_the_tree(sluice, installed):
    options = ["-DSLUICE_CUDA=OFF", "-DSLUICE_UNITY=ON", "-DCMAKE_BUILD_TYPE=None"]
    library = installed.build("milkyway", ROOT / "stages/plugins/milkyway", *options) / "build/libmilkyway.so"
    own = SHIPPED.read_text().replace("[milkyway]", f"[{library}]")
    assert str(library) in own
    assert sluice.run(own, "--input", SHIPPED.parent / "milkyway/example.lua").stdout == sluice.run(SHIPPED).stdout


def test_its_stage_runs_on_each_device_and_is_timed(sluice, clip, device):
    result = sluice.run(clipping(sluice, clip, clip, budget="1ns", on_miss="count"), device=device)
    assert values(result) == np.minimum(SAMPLES, 70).tolist()
    stage = result.report["stages"][0]
    assert (stage["device"], stage["misses"]) == ("cpu" if device == "cpu" else "gpu", 11)
    assert stage["latency_us"]["max"] > 0
    sluice.run(clipping(sluice, clip, budget="1ns", on_miss="fail"), device=device, status=3)


def test_a_plugin_without_gpu_kernels_stays_on_the_cpu(sluice, probe, device):
    pipeline = {"plugins": [probe], "source": sluice.source(SAMPLES), "stages": [{"type": "multiply"}, EVERY_FRAME]}
    result = sluice.run(pipeline, device=device)
    assert values(result) == (2 * SAMPLES).tolist()
    assert result.report["stages"][0]["device"] == "cpu"


def test_its_keys_are_checked_and_documented(sluice, clip):
    assert "did you mean 'limit'" in sluice.refusal(clipping(sluice, clip, limt=3))
    assert "did you mean 'clip'" in sluice.refusal(clipping(sluice, clip, type="clipp"))
    assert "No sample is left over this." in sluice("stages", "clip", "--plugin", clip).stdout
    assert "stream_likelihood (stage)" in sluice("stages", "--plugin=milkyway").stdout
    assert "stream_likelihood" not in sluice("stages").stdout


def test_only_a_search_loads_a_path_unasked(sluice, probe):
    pipeline = {"plugins": [probe], "source": sluice.source(SAMPLES), "stages": [{"type": "multiply"}, EVERY_FRAME]}
    sluice.run(pipeline, "--output=found.jsonl")
    for command in (["check"], ["plot", "found.jsonl", "--input=samples.npy", "--pipeline"]):
        refusal = sluice(*command, "pipeline.yaml", status=2).stderr
        assert f"--plugin {probe.resolve()}" in refusal
        assert "code ran" not in refusal
        assert "code ran" in sluice(*command, "pipeline.yaml", "--plugin", probe).stderr


def test_its_key_changes_while_it_runs(sluice, network, probe):
    live = Live(sluice, network, [{"type": "multiply"}, EVERY_FRAME], plugins=[probe])
    live.process_all([1, 2])
    assert live.ask("set", settings=["multiply.factor=10"])["frame"] == 2
    live.process_all([3, 4])
    assert values(live.finish()) == [2, 4, 30, 40]


def test_tune_varies_its_keys(sluice, clip):
    shutil.copy(clip, sluice.folder)
    pipeline = clipping(sluice, "libclip.so")
    pipeline["stages"][1] = EVERY_FRAME | {"above": 60}
    tuned = Tuned(sluice, pipeline, "--vary", "clip.limit=50,90", "--frame-rate=1kHz", "--target-rate=100Hz")
    assert tuned.column("background_pass") == [0, np.sum(SAMPLES > 60)]
    assert sluice.run(tuned.folder / "tuned.yaml").report["stages"][0]["type"] == "clip"


def test_a_recording_loads_no_library_by_path_unasked(sluice, probe):
    pipeline = {"plugins": [probe], "source": sluice.source(SAMPLES), "stages": [{"type": "multiply"}, EVERY_FRAME]}
    live = sluice.run(pipeline, "--record", "run.rec")
    assert "the probe's code ran" in live.stderr
    refusal = sluice("replay", "run.rec", status=2).stderr
    assert f"add --plugin {probe}" in refusal
    assert "the probe's code ran" not in refusal
    assert sluice("replay", "run.rec", "--plugin", probe).stdout == live.stdout


def test_a_checkpoint_refuses_a_library_that_has_changed(sluice, clip):
    library = sluice.folder / "libclip.so"
    shutil.copy(clip, library)
    sluice.run(clipping(sluice, library), *CHECKPOINTED)
    assert sluice.run(clipping(sluice, library), *CHECKPOINTED).report["resumed_at"] == len(SAMPLES)
    library.write_bytes(library.read_bytes() + b"\0")
    assert "a file has changed" in sluice.refusal(clipping(sluice, library), *CHECKPOINTED)


@pytest.mark.parametrize(
    ("offset", "text", "cause"),
    [
        (0, b"0.0.7\0", "it was built for Sluice 0.0.7, and this is version"),
        (32, b"other", "it was built against other headers"),
        (64, b"libc++\0\0\0", "it was built with libc++, and Sluice with libstdc++"),
    ],
)
def test_a_library_for_another_sluice_is_refused_before_it_runs(sluice, probe, offset, text, cause):
    library = bytearray(probe.read_bytes())
    (stamp,) = re.finditer(rb"\d+\.\d+\.\d+\0+[0-9a-f]{16}\0+libstdc\+\+", library)
    library[stamp.start() + offset : stamp.start() + offset + len(text)] = text
    message = sluice.refusal(clipping(sluice, sluice.write("libother.so", library)))
    assert "pipeline.yaml:1: error: plugins: cannot load the plug-in" in message
    assert cause in message
    assert "the probe's code ran" not in message


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("multiply threshold", "it has a stage named 'threshold', and so has Sluice itself"),
        ("clip", "it has a stage named 'clip', and so has the plug-in"),
        ("multiply multiply", "a stage named 'multiply' is registered twice"),
        ("", "it registers nothing"),
    ],
)
def test_a_clash_of_names_is_refused(sluice, clip, probe, monkeypatch, names, cause):
    monkeypatch.setenv("PROBE_NAMES", names)
    assert cause in sluice.refusal(clipping(sluice, clip, probe))


def test_what_is_no_plugin_is_refused(sluice):
    cut_short = sluice.write("cut.so", PROGRAM.read_bytes()[:5000])
    causes = {
        "absent.so": "there is no such file",
        "./": "it is not a file",
        sluice.write("text.so", "text"): "it is not a 64-bit shared library",
        cut_short: "it is cut short or damaged",
        PROGRAM: "it is not a Sluice plug-in",
    }
    lines = sluice.refusal(clipping(sluice, *causes)).splitlines()
    assert [cause in line for cause, line in zip(causes.values(), lines, strict=True)] == [True] * len(causes)
    assert "expected a list" in sluice.refusal(clipping(sluice) | {"plugins": "milkyway"})

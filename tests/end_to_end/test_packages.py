"""The Debian packages, unpacked and run, and the components that `cmake --install` takes."""

import os
import re
import shutil
import subprocess

import pytest
from installation import BUILD, Installation, cmake
from support import FARM, ROOT

pytestmark = pytest.mark.skipif(
    not (BUILD / "CPackConfig.cmake").exists(), reason="the program is not in a build folder"
)


def output_of(*command, **settings):
    return subprocess.check_output(list(map(str, command)), text=True, **settings)


def files_under(folder):
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def assert_stands_alone(files):
    for name, path in files.items():
        if not path.read_bytes().startswith(b"\x7fELF"):
            assert str(ROOT).encode() not in path.read_bytes(), name
            assert str(BUILD).encode() not in path.read_bytes(), name
            continue
        dynamic = output_of("readelf", "--dynamic", path)
        assert not re.search(r"libcu(da|fft)|libnv", dynamic), name
        for folder in ":".join(re.findall(r"PATH\).*\[(.*)\]", dynamic)).split(":"):
            assert re.match(r"$|\$ORIGIN|/usr/lib/", folder), name


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_packages_work_where_they_are_unpacked(sluice):
    """It is one test, so that they are made once."""
    folder, root = sluice.folder / "packages", sluice.folder / "root"
    output_of("cpack", "-B", folder, "-DCPACK_DEBIAN_COMPRESSION_TYPE=none", cwd=BUILD)
    packages = {output_of("dpkg-deb", "--field", path, "Package").strip(): path for path in folder.glob("*.deb")}
    assert set(packages) == {"sluice"} | ({"sluice-farm"} if FARM.exists() else set())
    depends = output_of("dpkg-deb", "--field", packages["sluice"], "Depends")
    assert "libzmq5" in depends
    assert "libfftw3-single3" in depends
    assert not re.search("cuda|cufft|nvidia|mpi", depends)
    assert output_of("dpkg-deb", "--field", packages["sluice"], "Recommends") == "bitshuffle\n"

    for package in packages.values():
        output_of("dpkg-deb", "--extract", package, root)
    files = files_under(root / "usr")
    assert_stands_alone(files)
    assert set(files) >= {"lib/systemd/system/sluice@.service", "share/doc/sluice/copyright"}
    for name, command in {
        "bash-completion/completions/sluice": ["completion", "bash"],
        "zsh/vendor-completions/_sluice": ["completion", "zsh"],
        "fish/vendor_completions.d/sluice.fish": ["completion", "fish"],
        "sluice/pipeline.schema.json": ["schema"],
    }.items():
        assert files[f"share/{name}"].read_text() == sluice(*command).stdout

    def installed(*arguments, **settings):
        return sluice.spawn(*arguments, program=files["bin/sluice"], **settings).finish()

    for name in ("jets", "milkyway"):
        assert installed("run", name, "--device=cpu").stdout == sluice("run", name, "--device=cpu").stdout != ""
    assert f"{root}/usr/share/sluice/pipelines/" in installed("pipelines", "milkyway").stdout

    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "LD_DEBUG": "files"}
    with_ffts = installed("run", "setiathome", "--set=search.chirp_limit=[0, 0]", env=hidden).stderr
    assert re.search(r"device +cpu on .*\(auto: no GPU, as ", with_ffts)
    assert ("libfftw3f" in with_ffts, "libcufft" in with_ffts) == (True, False)
    assert files_under(root / "usr") == files


def test_the_runtime_component_is_enough_to_run(sluice):
    cmake("--install", BUILD, "--prefix", sluice.folder / "prefix", "--component", "runtime")
    files = files_under(sluice.folder / "prefix")
    assert_stands_alone(files)
    others = {path.name for name, path in files.items() if not name.startswith("share/sluice/pipelines/")}
    assert others == {"sluice", "libsluice.so", "libmilkyway.so", *(path.name for path in BUILD.glob("sluice-hdf5"))}
    assert sluice.spawn("run", "pulses", "--device=cpu", program=files["bin/sluice"]).finish().candidates

    shutil.rmtree(sluice.folder / "prefix/share")
    refusal = sluice.spawn("run", "pulses", program=files["bin/sluice"]).finish(status=2).stderr
    assert f"the ready-made pipelines are missing from {sluice.folder}/prefix/share/sluice/pipelines" in refusal


@pytest.mark.parametrize("name", ["jets", "milkyway"])
def test_an_installed_farm_finds_pipelines_and_plugins(sluice, farm, tmp_path_factory, name):
    farm.program = Installation(tmp_path_factory).prefix / "bin/sluice-farm"
    assert farm("run", name, "--device=cpu").stdout == sluice("run", name, "--device=cpu").stdout != ""

import os
import pty
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("dump_files", "farms", "support", "sockets", "stage_output")

from farms import Farm  # noqa: E402
from sockets import Network  # noqa: E402
from support import FARM, PATIENCE, PIPELINES, PROGRAM, ROOT, Sluice  # noqa: E402

# Here, since the process that gathers the workers' warnings imports their classes.
sys.path.insert(0, str(PROGRAM.parent / "python"))
# See tools/scripts/venv.
sys.path += map(str, ROOT.glob(".cache/peers/lib/*/site-packages"))

# A test that uses one of these starts MPI, a browser or a compiler, or reads recorded data.
SLOW_FIXTURES = {
    "farm",
    "chromium",
    "clip",
    "probe",
    "installed",
    "detector_data",
    "telescope_data",
    "setiathome",
    "scan_data",
    "hits_data",
}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
        if hasattr(item, "callspec") and item.callspec.params.get("device") in ("gpu", "hybrid"):
            item.add_marker("gpu")


@pytest.fixture
def sluice(tmp_path):
    program = Sluice(tmp_path)
    yield program
    program.close()


@pytest.fixture
def network():
    # pytest's own folders can be longer than a socket's path may be.
    with tempfile.TemporaryDirectory(prefix="sluice-", dir="/tmp") as folder:
        sockets = Network(Path(folder))
        yield sockets
        sockets.close()


@pytest.fixture
def farm(tmp_path, network):
    if not FARM.exists():
        pytest.skip("sluice-farm was not built")
    program = Farm(tmp_path, network.folder)
    yield program
    program.close()


@pytest.fixture
def terminal():
    screen, device = pty.openpty()
    shown = bytearray()

    def read():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return shown.decode()

    yield device, read
    os.close(screen)
    os.close(device)


@pytest.fixture(scope="session")
def why_no_gpu():
    """None if there is one."""
    command = [PROGRAM, "check", PIPELINES / "jets.yaml", "--device", "gpu"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    if result.returncode == 0:
        return None
    assert "needs a GPU" in result.stderr
    return result.stderr.strip()


@pytest.fixture(params=["cpu", "gpu", "hybrid"])
def device(request):
    reason = request.param != "cpu" and request.getfixturevalue("why_no_gpu")
    if reason and os.environ.get("SLUICE_REQUIRE_GPU"):
        pytest.fail(f"SLUICE_REQUIRE_GPU is set: {reason}")
    if reason:
        pytest.skip("there is no GPU")
    return request.param


def reference_data(name):
    folder = os.environ.get("SLUICE_REFERENCE_DATA")
    if not folder:
        pytest.skip("SLUICE_REFERENCE_DATA is not set")
    return Path(folder).resolve() / name


@pytest.fixture(scope="session")
def detector_data():
    return reference_data("detector")


@pytest.fixture(scope="session")
def hits_data():
    return reference_data("hits")


@pytest.fixture(scope="session")
def telescope_data():
    return reference_data("telescope")


@pytest.fixture(scope="session")
def setiathome():
    return reference_data("setiathome")


@pytest.fixture(scope="session")
def scan_data():
    return reference_data("scan")

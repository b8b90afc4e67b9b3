import contextlib
import fcntl
import os
import re
import signal
import socket
import sys

import pytest
from farms import mpi_settings
from manual import PAGES, blocks_of, commands_of, write_examples
from support import FARM, PROGRAM, ROOT

PORTS = (5554, 5555, 5556, 8080)
# The shell's own `wait` forgets how its jobs ended.
STRICT_SHELL = 'set -euo pipefail; wait() { for job in $(jobs -p); do builtin wait "$job"; done; }\n'


def pages_with(content_of):
    return pytest.mark.parametrize("page", [page for page in PAGES if content_of(page)], ids=lambda page: page.name)


@pytest.fixture
def reader(sluice, network, tmp_path_factory, page):
    """Runs a program where the page's examples would be: with their files, and their ports to itself."""
    write_examples(sluice, page)
    for name, target in (("build", PROGRAM.parent), ("config", ROOT / "config")):
        (sluice.folder / name).symlink_to(target)
    environment = os.environ | {f"OMPI_MCA_{key}": str(value) for key, value in mpi_settings(network.folder).items()}
    environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment |= {"OMPI_MCA_rmaps_base_oversubscribe": "1", "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}

    def run(program, script, **variables):
        with (tmp_path_factory.getbasetemp().parent / "manual-ports.lock").open("w") as lock:
            if re.search(r"127\.0\.0\.1", script):
                fcntl.flock(lock, fcntl.LOCK_EX)
                skip_if_ports_are_taken()
            process = sluice.spawn("-c", script, program=program, env=environment | variables, start_new_session=True)
            try:
                return process.finish()
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.popen.pid, signal.SIGKILL)

    return run


def skip_if_ports_are_taken():
    for port in PORTS:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            pytest.skip(f"another program has port {port}, which the manual's examples use")


@pytest.mark.slow
@pages_with(commands_of)
def test_the_commands_run(reader, page):
    script = "\n".join(commands_of(page))
    if "sluice-farm" in script and not FARM.exists():
        pytest.skip("sluice-farm was not built")
    printed = reader("bash", STRICT_SHELL + script).stderr
    assert "error:" not in printed
    for shown in blocks_of(page, "text"):
        assert shown in printed


@pages_with(lambda page: "import sluice" in page.read_text())
def test_the_python_runs(reader, page):
    from package import ENVIRONMENT

    script = "".join(blocks_of(page, "python"))
    said = reader(sys.executable, script, PYTHONPATH=ENVIRONMENT["PYTHONPATH"]).stderr.splitlines()
    # `jets` must say that it lends its geometry to an array, and nothing else may be said.
    assert [line for line in said if "the simulation, whose frames have the same shape" not in line] == []


@pages_with(lambda page: "](" in page.read_text())
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], path


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_determinism_table_has_every_stage(sluice):
    rows = re.findall(r"(?m)^\| (`.*?) \| \[?(?:Exact|Per device)", (ROOT / "docs/compatibility.md").read_text())
    stages = re.findall(r"(?m)^(\w+) \(stage\)", sluice("stages", "--plugin=milkyway").stdout)
    plain = [row for row in rows if " with `" not in row]  # such a row is for one key of a stage that has its own
    assert sorted(re.findall(r"`(\w+)`", " ".join(plain))) == sorted(stages)

"""Headless Chromium."""

import shutil

import pytest

# With these it reaches nothing but the address that it is given.
OFFLINE = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-first-run",
)


def start_chromium(width=1500, height=1000):
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("chromedriver") or pytest.skip("there is no chromedriver")
    options = webdriver.ChromeOptions()
    # Its sandbox refuses to start as root.
    for argument in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", *OFFLINE):
        options.add_argument(argument)
    options.add_argument(f"--window-size={width},{height}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(program), options=options)

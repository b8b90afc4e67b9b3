"""A run with its monitor on a loopback port of its own."""

import http.client
import json
import re
import signal

from support import PATIENCE

# It may name a stage, so it has none of ". =".
HOSTILE = "<img/src>\"'\\\n<b>&amp;</b>}"
NOT_UTF8 = b"\xff\xc3"


class Watched:
    def __init__(self, sluice, pipeline, *options, port=0, **settings):
        self.process = sluice.start(pipeline, "--monitor", port, *options, **settings)
        self.process.wait_until(self._announced, "the monitor's address")
        self.url, self.port = self._announced()[1], int(self._announced()[2])

    def _announced(self):
        return re.search(r"monitor: (http://127\.0\.0\.1:(\d+)/)\n", self.process.stderr)

    def ask(self, path, method="GET", **headers):
        """Returns the response, with its `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            response.text = response.read().decode()
        return response

    def wait_for(self, path, condition, what):
        """Returns the first content of /status or /picture that meets the condition."""
        reply = {"edition": ""}

        def met():
            reply.update(json.loads(self.ask(f"{path}?seen={reply['edition']}").text))
            return reply["content"] and condition(reply["content"])

        self.process.wait_until(met, what)
        return reply["content"]

    def wait_for_health(self, status, start):
        def met():
            response = self.ask("/healthz")
            return response.status == status and response.text.startswith(start)

        self.process.wait_until(met, f"/healthz to say {start}")

    def stop(self):
        self.process.popen.send_signal(signal.SIGINT)
        return self.process.finish()


def hostile_pipeline(sluice):
    """Each name is HOSTILE and a letter, and the files' are not UTF-8 either. Every frame has a candidate."""
    source = {"type": "simulate", "shape": [12, 10], "rate": 100, "scale": {"factor": 2, "unit": HOSTILE + "u"}}
    source["axes"] = ["time", {"name": HOSTILE + "x", "step": 1, "unit": HOSTILE + "v"}, "__proto__"]
    name = HOSTILE.replace("/", "") + NOT_UTF8.decode(errors="surrogateescape")
    pipeline = {"source": source, "stages": [{"name": HOSTILE + "s", "type": "max_find"}]}
    return sluice.folder / sluice.write(name + ".yaml", json.dumps(pipeline)), "--output", name + ".jsonl"

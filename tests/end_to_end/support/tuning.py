import csv
import json


class Tuned:
    """The outcome of `sluice tune`."""

    def __init__(self, sluice, pipeline, *options, status=0, device="cpu"):
        pipeline = sluice.pipeline_file(pipeline)
        self.stderr = sluice("tune", pipeline, "--out", "tuned", "--device", device, *options, status=status).stderr
        self.folder = sluice.folder / "tuned"

    def table(self, name="results.csv"):
        with (self.folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def column(self, name, table="results.csv"):
        return [json.loads(row[name] or "null") for row in self.table(table)]

    def chosen(self, name):
        (row,) = (row for row in self.table() if row["chosen"] == "1")
        return row[name]

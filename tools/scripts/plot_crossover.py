"""Draws the crossover study from what `sluice bench --json` wrote.

python3 tools/scripts/plot_crossover.py bench.json docs/crossover.svg
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

Point = dict[str, Any]

COLOURS = {"cpu": "#0072b2", "hybrid, all sums": "#e69f00", "hybrid, partial maxima": "#009e73", "gpu": "#cc79a7"}
PARTS = {"copy_us": ("copy", "#bbbbbb"), "sum_us": ("sum", "#4477aa"), "max_find_us": ("max-find", "#ee6677")}


def draw_times(axes: Any, points: list[Point]) -> None:
    for form, colour in COLOURS.items():
        own = [point for point in points if point["form"] == form]
        if own:
            style = "--x" if form == "gpu" else "-o"  # it often lies on the hybrid's line
            axes.loglog([p["cells"] for p in own], [p["total_us"] for p in own], style, color=colour, label=form)
    axes.set(xlabel="cells in a frame", ylabel="microseconds for each frame")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def draw_shares(axes: Any, points: list[Point]) -> None:
    forms = [form for form in COLOURS if any(point["form"] == form for point in points)]
    sizes = sorted({point["cells"] for point in points})
    group = len(sizes) + 1
    places = [forms.index(point["form"]) * group + sizes.index(point["cells"]) for point in points]
    below = [0.0] * len(points)
    for key, (label, colour) in PARTS.items():
        shares = [100 * point[key] / sum(point[part] for part in PARTS) for point in points]
        axes.bar(places, shares, bottom=below, color=colour, label=label)
        below = [low + share for low, share in zip(below, shares, strict=True)]
    axes.set_xticks([index * group + (len(sizes) - 1) / 2 for index in range(len(forms))])
    axes.set_xticklabels([form.replace(", ", ",\n") for form in forms])
    axes.set(xlabel="frames grow from left to right in each group", ylabel="% of the time, unfused", ylim=(0, 115))
    axes.legend(frameon=False, ncol=3, loc="upper center")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("plot", type=Path)
    arguments = parser.parse_args()
    results = json.loads(arguments.bench.read_text())
    if not results["crossover"]:
        raise SystemExit(f"{arguments.bench} holds no crossover study; run `sluice bench --only crossover --json FILE`")

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sluice"})
    figure, grid = plt.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
    for column, (batched, title) in enumerate({False: "One frame at a time", True: "Batched (CPU: all cores)"}.items()):
        points = [point for point in results["crossover"] if point["batched"] == batched]
        grid[0][column].set_title(title)
        draw_times(grid[0][column], points)
        draw_shares(grid[1][column], points)
    figure.suptitle(results["hardware"], fontsize="medium")
    figure.savefig(
        arguments.plot, metadata={"Date": None, "Creator": None} if arguments.plot.suffix == ".svg" else None
    )


if __name__ == "__main__":
    main()

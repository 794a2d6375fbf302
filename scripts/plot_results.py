"""Draws docs/results.svg from the first table of docs/results.md: `python scripts/plot_results.py`."""

import re
from html import escape
from itertools import takewhile
from math import log10
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
WIDTH, HEIGHT = 790, 420
LEFT, RIGHT, TOP, BOTTOM = 55, 610, 40, 370
LABELS, SCORES = (20, 10_000), (20, 55)
OURS, PUBLISHED, LINE_HEIGHT = "#0b5cad", "#555", 14


def points():
    """Labels, name, whether it is published, and the F1 with its interval if it has one."""
    lines = (DOCS / "results.md").read_text(encoding="utf-8").splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith("| Labels |"))
    for row in takewhile(lambda line: line.startswith("|"), lines[start + 2 :]):
        labels, name, _, score, source = (cell.strip() for cell in row.strip("|").split("|"))
        figures = [float(figure) for figure in re.findall(r"\d+\.\d+", score)]
        count = int(labels.replace(",", ""))
        if count and figures:  # Zero has no place on a log scale.
            yield count, name.replace("`", ""), source.startswith("Published"), figures


def x_of(labels):
    return round(LEFT + (RIGHT - LEFT) * log10(labels / LABELS[0]) / log10(LABELS[1] / LABELS[0]))


def y_of(score):
    return round(BOTTOM - (BOTTOM - TOP) * (score - SCORES[0]) / (SCORES[1] - SCORES[0]))


def text(x, y, words, anchor="middle", colour="#222"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def line(x1, y1, x2, y2, colour):
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}"/>'


def shapes():
    yield f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>'
    yield text(
        LEFT, 20, "Arg-C on RAMS. Filled: measured here, with a 95% interval. Hollow: published.", "start"
    )
    for score in range(SCORES[0], SCORES[1] + 1, 5):
        yield line(LEFT, y_of(score), RIGHT, y_of(score), "#e8e8e8")
        yield text(LEFT - 8, y_of(score) + 4, str(score), "end")
    for labels in (30, 100, 300, 1000, 3000, 10_000):
        yield text(x_of(labels), BOTTOM + 18, f"{labels:,}")
    yield text((LEFT + RIGHT) // 2, BOTTOM + 38, "Labelled events")
    lowest = {}
    for labels, name, published, (f1, *interval) in sorted(points(), key=lambda point: -point[3][0]):
        x, y, colour = x_of(labels), y_of(f1), PUBLISHED if published else OURS
        if interval:
            yield line(x, y_of(interval[0]), x, y_of(interval[1]), colour)
        yield f'<circle cx="{x}" cy="{y}" r="4" stroke="{colour}" fill="{"white" if published else colour}"/>'
        lowest[x] = max(y + 4, lowest.get(x, 0) + LINE_HEIGHT)
        yield text(x + 9, lowest[x], f"{f1:.1f} {name}", "start", colour)


if __name__ == "__main__":
    size = f'width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="12"'
    svg = "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes(), "</svg>\n"])
    (DOCS / "results.svg").write_text(svg, encoding="utf-8")

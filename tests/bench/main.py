"""Measures Ulak's functions and command on this machine. docs/concepts/performance.md explains each part."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import budgets
import bursts
import costs
import endpoint
import hosts
import limits
import load
import neighbours
import released
import shaping

import functions

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
OF_FUNCTIONS = ["endpoint", "costs", "functions", "shaping", "limits"]
PARTS = [*OF_FUNCTIONS, "local", "order", "rate", "isolation", "bursts", "backlog"]


def at_least(least: int, text: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up")
    return int(text)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=PARTS, help="run this part; may be repeated (default: all)")
    add("--unbounded", action="append", choices=neighbours.KINDS, help="of the limits, run only this kind of input")
    add("--json", action="store_true", help="print every figure as JSON on the last line")
    add("--runs", type=lambda text: at_least(1, text), default=5, help="runs of each function or build (default: 5)")
    add("--events", type=lambda text: at_least(2, text), default=400, help="1 KB events in a run (default: 400)")
    add("--published", type=lambda text: at_least(1, text), default=2000, help="events for `local` (default: 2000)")
    add("--rate", type=lambda text: at_least(1, text), help="try only this many events a second, with no search")
    add("--ulak", type=Path, metavar="FILE", help="use this `ulak` instead of building one")
    add("--released", type=Path, metavar="FILE", help="use this `ulak` of release 0.2.0 instead of building one")
    add("--functions", type=Path, metavar="FOLDER", help="use FOLDER/NAME/bootstrap instead of building the functions")
    return parser.parse_args()


def cargo(folder: Path, *arguments: str) -> None:
    env = os.environ | {"CARGO_TARGET_DIR": str(TARGET)}
    subprocess.run(["cargo", *arguments], cwd=folder, env=env, stdout=sys.stderr, check=True)


def build_ulak() -> Path:
    cargo(ROOT, "build", "--release", "--package", "ulak")
    return TARGET / "release/ulak"


def build_functions() -> Path:
    """As `sam build` does."""
    cargo(ROOT / "functions", "lambda", "build", "--release")
    return TARGET / "lambda"


def main() -> None:
    chosen = options()
    parts = chosen.only or PARTS
    samples = Path(os.environ.get("ULAK_SAMPLES") or ROOT.parent / "shared/samples")
    ulak = (chosen.ulak or build_ulak()).resolve()
    figures: dict[str, Any] = {}
    if set(OF_FUNCTIONS) & set(parts):
        binaries = (chosen.functions or build_functions()).resolve()
        if "endpoint" in parts:
            with hosts.stack(ulak, binaries) as stack:
                figures |= endpoint.run(stack)
        with hosts.stack(ulak, binaries) as stack:
            if "costs" in parts:
                figures |= costs.run(stack, chosen.events, samples)
            if "functions" in parts:
                figures |= functions.run(stack, chosen.runs, chosen.events, samples)
            if "shaping" in parts:
                figures |= shaping.run(stack)
            if "limits" in parts:
                if not chosen.unbounded:
                    figures |= limits.run(stack)
                figures |= neighbours.run(stack, chosen.unbounded or neighbours.KINDS)
    if "local" in parts:
        previous = (chosen.released or released.command()).resolve()
        figures |= asyncio.run(bursts.against_the_release(ulak, previous, chosen.runs, chosen.published))
    if "order" in parts:
        figures |= asyncio.run(bursts.order(ulak, chosen.runs))
    if "rate" in parts:
        figures |= asyncio.run(load.highest_rate(ulak, chosen.rate))
    if "isolation" in parts:
        figures |= asyncio.run(load.isolation(ulak))
    if "bursts" in parts:
        figures |= asyncio.run(bursts.run(ulak))
    if "backlog" in parts:
        figures |= asyncio.run(bursts.backlog(ulak))

    print()
    for name, figure in figures.items():
        if not isinstance(figure, dict):
            print(f"{name:40}{figure}")
    budgets.show(figures)
    if chosen.json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()

"""Runs speed measurements, and prints a line of JSON for each. Run nothing else on the machine meanwhile.

Usage: python -m perf [NAME …]
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from . import against_lerobot, long_runs, stopping, timing

parser = argparse.ArgumentParser(prog="make perf PERF_ARGS=", description=__doc__)
parser.add_argument("names", nargs="*", help="measurements to run; by default all")
parser.add_argument("--episodes", type=int, help="number of episodes in each comparison with lerobot-eval")
parser.add_argument("--cap", type=int, help="step limit of each episode in those comparisons")
parser.add_argument("--device", default="cpu", help="device that the policy runs on")
arguments = parser.parse_args()

options = {"episodes": arguments.episodes, "cap": arguments.cap, "device": arguments.device}
measurements = {name: partial(against_lerobot.measure, name, **options) for name in against_lerobot.ROWS}
others = [timing.bridge, timing.realtime, timing.idle, timing.quick_start, timing.help_text]
others += [long_runs.soak, long_runs.record, long_runs.record_soak, long_runs.checking, stopping.stopping]
measurements |= {function.__name__: function for function in others}
for name in set(arguments.names) - measurements.keys():
    parser.error(f"unknown measurement {name}; choose from {', '.join(measurements)}")
for name in arguments.names or measurements:
    with tempfile.TemporaryDirectory() as folder:
        figures = json.loads(json.dumps(measurements[name](Path(folder))), parse_float=lambda x: round(float(x), 4))
    print(name, json.dumps(figures), flush=True)

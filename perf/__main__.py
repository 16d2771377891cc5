"""python -m perf [NAME …]: runs measurements and prints a line of JSON for each. Keep the machine quiet."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from . import against_lerobot, long_runs, stopping, timing

parser = argparse.ArgumentParser(prog="make perf PERF_ARGS=", description=__doc__)
parser.add_argument("names", nargs="*", help="by default, all")
parser.add_argument("--episodes", type=int, help="instead of each row's own number")
parser.add_argument("--cap", type=int, help="steps an episode, instead of each row's own")
parser.add_argument("--device", default="cpu", help="the checkpoint's")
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

"""Runs an equiscale command, and writes the time inside its Python function and its peak memory to a file.

Usage: timed_command.py FILE COMMAND...
"""

import atexit
import json
import re
import sys
import time
from pathlib import Path

import equiscale
from equiscale.cli.main import main

report, name = Path(sys.argv.pop(1)), sys.argv[1]
function, figures = getattr(equiscale, name), {}


def timed(*arguments: object, **settings: object) -> object:
    started = time.perf_counter()
    result = function(*arguments, **settings)
    figures["function_s"] = time.perf_counter() - started
    return result


@atexit.register
def write_report() -> None:
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    report.write_text(json.dumps(figures | {"peak_mb": int(peak_kb) / 1024}))


setattr(equiscale, name, timed)
main()

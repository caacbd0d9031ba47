"""Z3 in a process of its own, because it can overrun its timeout by hours.

Run as a script, this file is that process.
"""

import atexit
import faulthandler
import json
import math
import os
import subprocess
import sys
from contextlib import suppress

_GRACE = 0.5
"""Seconds past its timeout, after which the process ends itself."""
_MEGABYTES = 2048
_MOST_REMEMBERED = 20_000
_answers: dict[str, tuple[str, float]] = {}
_idle: dict[int, "subprocess.Popen[str]"] = {}
"""By the id of the process that started it, since a fork must not share one."""


def is_unsatisfiable(formulas: str, seconds: float) -> bool:
    """Whether Z3 shows, within this time, that no real numbers satisfy the SMT-LIB formulas."""
    answer, tried = _answers.get(formulas, ("unknown", 0.0))
    if answer == "unknown" and seconds > tried:
        answer = _ask(formulas, seconds)
        if len(_answers) > _MOST_REMEMBERED:
            _answers.clear()
        _answers[formulas] = answer, seconds
    return answer == "unsat"


def _ask(formulas: str, seconds: float) -> str:
    """A process is used again only if it has answered, so no answer meets the wrong question."""
    process = _idle.pop(os.getpid(), None) or _start()
    assert process.stdin
    assert process.stdout
    answer = ""
    try:
        with suppress(BrokenPipeError):
            print(json.dumps([formulas, seconds]), file=process.stdin, flush=True)
        answer = process.stdout.readline().strip()
    finally:
        if answer:
            _idle[os.getpid()] = process
        else:
            _stop(process)
    return answer or "unknown"


def _start() -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", __file__]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    if not (process.stdout and process.stdout.readline()):
        _stop(process)
        raise RuntimeError('Z3 would not start; pip install "kdecore[testing]"')
    return process


def _stop(process: "subprocess.Popen[str]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _stop_at_exit() -> None:
    if process := _idle.pop(os.getpid(), None):
        _stop(process)


def _serve() -> None:
    import z3

    z3.set_param("memory_max_size", _MEGABYTES)
    silence = os.open(os.devnull, os.O_WRONLY)
    print("ready", flush=True)
    for line in sys.stdin:
        formulas, seconds = json.loads(line)
        # This watchdog is a thread in C, so it runs even while Z3 does.
        faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=silence)
        solver = z3.Tactic("qfnra-nlsat").solver()
        solver.set("timeout", math.ceil(1000 * min(seconds, 1e6)))
        solver.from_string(formulas)
        answer = solver.check()
        faulthandler.cancel_dump_traceback_later()
        print(answer, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve()

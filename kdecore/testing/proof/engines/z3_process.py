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

_GRACE_SECONDS = 0.5
"""The process ends itself if Z3 overruns its timeout by this long."""
_LONGEST_TIMEOUT_SECONDS = 1e6
_MEMORY_LIMIT_MEGABYTES = 2048
_MOST_ANSWERS_CACHED = 20_000
_answers: dict[str, tuple[str, float]] = {}
"""For each question, Z3's answer and the seconds that it was allowed."""
_idle: dict[int, "subprocess.Popen[str]"] = {}
"""The waiting Z3 process, keyed by the id of its parent, so that a fork starts its own."""


def is_unsatisfiable(formulas: str, seconds: float) -> bool:
    """Whether Z3 shows, within this time, that no real numbers satisfy the SMT-LIB formulas."""
    answer, seconds_allowed = _answers.get(formulas, ("unknown", 0.0))
    if answer == "unknown" and seconds > seconds_allowed:
        answer = _ask(formulas, seconds)
        if len(_answers) > _MOST_ANSWERS_CACHED:
            _answers.clear()
        _answers[formulas] = answer, seconds
    return answer == "unsat"


def _ask(formulas: str, seconds: float) -> str:
    """Return Z3's answer: "sat", "unsat" or "unknown"."""
    process = _idle.pop(os.getpid(), None)
    if process is None:
        process = _start()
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
            # If it were kept, a late answer could be taken for that of the next question.
            _stop(process)
    return answer if answer else "unknown"


def _start() -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    # -P keeps this file's folder off the import path.
    command = [sys.executable, "-P", __file__]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    assert process.stdout
    is_ready = bool(process.stdout.readline())
    if not is_ready:
        _stop(process)
        raise RuntimeError('Z3 would not start; pip install "kdecore[testing]"')
    return process


def _stop(process: "subprocess.Popen[str]") -> None:
    with suppress(BrokenPipeError), process:  # Leaving the block closes its pipes and waits for it.
        process.kill()


@atexit.register
def _stop_at_exit() -> None:
    if process := _idle.pop(os.getpid(), None):
        _stop(process)


def _serve() -> None:
    """Answer each line of standard input with one line."""
    import z3

    z3.set_param("memory_max_size", _MEMORY_LIMIT_MEGABYTES)
    silence = os.open(os.devnull, os.O_WRONLY)
    print("ready", flush=True)
    for line in sys.stdin:
        formulas, seconds = json.loads(line)
        # This watchdog is a thread in C, so it runs even while Z3 does.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=silence)
        solver = z3.Tactic("qfnra-nlsat").solver()  # For nonlinear real arithmetic.
        solver.set("timeout", math.ceil(1000 * min(seconds, _LONGEST_TIMEOUT_SECONDS)))
        solver.from_string(formulas)
        answer = solver.check()
        faulthandler.cancel_dump_traceback_later()
        print(answer, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve()

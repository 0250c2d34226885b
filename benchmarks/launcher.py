"""Run `launcher.py TIMEOUT COMMAND...` and print the command's status, times and peak memory.

A child's peak memory starts at that of its parent, so the parent is this bare interpreter, which is
smaller than anything it measures. Run it with `python -I -S`, and import nothing large.
"""

import os
import signal
import sys
import time


def main() -> None:
    timeout, command = float(sys.argv[1]), sys.argv[2:]
    start = time.perf_counter()
    # The command's output joins its errors, which leaves stdout to the figures.
    pid = os.posix_spawn(
        command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)]
    )
    signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, timeout)
    _, status, usage = os.wait4(pid, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    wall = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(os.waitstatus_to_exitcode(status), wall, usage.ru_utime + usage.ru_stime, peak)


if __name__ == "__main__":
    main()

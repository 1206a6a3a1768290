"""How much longer training takes beside one busy process. Run it on two cores."""

import subprocess
import sys

from benchmarks.speed.timing import race
from benchmarks.speed.training import leak_texts, with_recbench
from recbench.core.quiet import quiet_libraries

GOAL = 2.5


def main() -> None:
    with quiet_libraries():
        work = leak_texts()

        def beside_a_busy_process() -> None:
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    with_recbench(*work)
                finally:
                    busy.kill()

        with_recbench(*work)
        times, _ = race({"free": lambda: with_recbench(*work), "busy": beside_a_busy_process})
    ratio = times["busy"] / times["free"]
    print(f"{times['busy']:.1f} s against {times['free']:.1f} s: {ratio:.1f}×, of at most {GOAL}×.")


if __name__ == "__main__":
    main()

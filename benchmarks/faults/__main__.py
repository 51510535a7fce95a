"""`kill -9` during writes, turns and compactions. It exits with 1 if anything acknowledged was harmed.

python -m benchmarks.faults [--kills 100] [--database sqlite|postgres]
"""

import argparse
import sys

from benchmarks.faults.kills import kill_repeatedly
from benchmarks.load.rig import DATABASES, clean_up_when_terminated, stores
from benchmarks.recall.datasets import print_table

_OPERATIONS = ("write", "turn", "compaction")
_PROBLEMS = ("lost", "doubled", "torn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database", choices=DATABASES, help="Both when left out.")
    options = parser.parse_args()
    clean_up_when_terminated()
    rows, harmed = [], False
    for database in [options.database] if options.database else DATABASES:
        with stores(database) as new_store:
            outcome = kill_repeatedly(new_store(), options.kills, options.seed)
        print(outcome.log, end="", file=sys.stderr)
        harmed |= bool(outcome.problems)
        counts = [options.kills, *(outcome.cut_off[each] for each in _OPERATIONS), outcome.acknowledged]
        counts += [outcome.problems[each] for each in _PROBLEMS]
        rows.append([DATABASES[database], *(f"{count:,}" for count in counts)])
    cut_off = [f"{each}s cut off" for each in _OPERATIONS]
    print_table(["database", "kills", *cut_off, "messages acknowledged", *_PROBLEMS], rows)
    sys.exit(harmed)


if __name__ == "__main__":
    main()

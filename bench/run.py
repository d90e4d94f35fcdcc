"""Runs features beside their peers, and prints quality, time, memory and the ratios.

    python bench/run.py DATA_FOLDER [PATTERN ...]

A suite is a module in bench/suites/ whose `comparisons(data_folder)` yields `Comparison`s.
A pattern selects those whose "suite: title" contains it.
"""

import argparse
import importlib
from pathlib import Path

from harness import print_comparison


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--no-peers", action="store_true", help="run fewsense alone")
    parser.add_argument("--list", action="store_true", help="print the titles and run nothing")
    arguments = parser.parse_intermixed_args()
    for path in sorted((Path(__file__).parent / "suites").glob("*.py")):
        suite = importlib.import_module(f"suites.{path.stem}")
        for comparison in suite.comparisons(arguments.data_folder):
            title = f"{path.stem}: {comparison.title}"
            if arguments.patterns and not any(part in title for part in arguments.patterns):
                continue
            print(title if arguments.list else f"\n{title}", flush=True)
            if not arguments.list:
                print_comparison(comparison, with_peers=not arguments.no_peers)


if __name__ == "__main__":
    main()

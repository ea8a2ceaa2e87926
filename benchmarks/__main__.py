import argparse
from importlib import import_module

BENCHMARKS = ("publishing",)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("name", choices=BENCHMARKS)
parser.add_argument("--repeats", type=int, default=3, help="rounds to take the median of")
arguments = parser.parse_args()
import_module(f"benchmarks.{arguments.name}").main(arguments.repeats)

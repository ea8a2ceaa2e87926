import argparse
from importlib import import_module

BENCHMARKS = ("dbt", "graph", "mappers", "publishing", "report")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("name", choices=BENCHMARKS)
parser.add_argument("--repeats", type=int, default=3, help="rounds to take the median of")
parser.add_argument("--records", type=int, help="for mappers: fewer than 200,000 for a quick run")
arguments = parser.parse_args()
if arguments.records and arguments.name != "mappers":
    parser.error("--records is for mappers only")
options = {"records": arguments.records} if arguments.records else {}
import_module(f"benchmarks.{arguments.name}").main(arguments.repeats, **options)

import argparse
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    "commands",
    "logs",
    "recorder",
    "publishing",
    "mappers",
    "graph",
    "report",
    "dbt",
    "plan",
    "store",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="by default, all")
parser.add_argument("--repeats", type=int, default=3, help="rounds to take the median of")
parser.add_argument("--records", type=int, help="for mappers: fewer than 200,000 for a quick run")
parser.add_argument("--manifests", type=Path, help="for dbt: a folder of projects' artifacts")
arguments = parser.parse_args()
for name in [arguments.name] if arguments.name else BENCHMARKS:
    options = {"records": arguments.records} if arguments.records and name == "mappers" else {}
    options |= {"manifests": arguments.manifests} if name == "dbt" else {}
    import_module(f"benchmarks.{name}").main(arguments.repeats, **options)

"""The package keeps the shape that docs/architecture.md describes."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

from tests.support.environment import CHECKOUT

PACKAGE = CHECKOUT / "meltano_lineage"
MAPPERS = CHECKOUT / "mappers" / "meltano_lineage_mappers"
TIERS = [
    ["__version__", "errors"],
    ["core"],
    ["protocol"],
    ["singer", "events", "sql"],
    ["recorder"],
    ["project", "store", "graph"],
    ["logs", "settings", "report"],
    ["sources"],
    ["history"],
    ["plan"],
    ["checks", "publish", "superset_sync"],
    ["cli"],
    ["__init__", "__main__"],
]
TIER_OF = {part: tier for tier, parts in enumerate(TIERS) for part in parts}


def imported_by(file):
    """Each name that a file imports from our packages, in full, wherever the import stands."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name for name in names if name[0] in (PACKAGE.name, MAPPERS.name))


def test_a_part_imports_only_from_lower_tiers():
    wrong = {
        (str(file.relative_to(PACKAGE)), name[1])
        for file in PACKAGE.rglob("*.py")
        for part in [file.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imported_by(file)
        for imported in [name[1] if name[0] == PACKAGE.name else "recorder"]  # The mappers' tier.
        if imported != part and TIER_OF[imported] >= TIER_OF[part]
    }
    assert wrong == set()


def test_the_package_has_few_parts():
    parts = {path.stem for path in PACKAGE.iterdir()} - {"__pycache__", "py"}
    assert parts == TIER_OF.keys() - {"__version__"}
    assert len(parts - {"__init__", "__main__"}) <= 20


def test_only_the_registry_imports_a_source_from_beside_it():
    folder = PACKAGE / "sources"
    sources = {file.parent.name for file in folder.glob("*/source.py")}
    importers = {
        file.relative_to(folder).parts[0]
        for file in folder.rglob("*.py")
        for name in imported_by(file)
        if name[1] == "sources" and name[2] in sources - {file.relative_to(folder).parts[0]}
    }
    assert importers == {"registry.py"}


def test_the_mappers_import_only_what_they_share_with_the_utility():
    names = [name for file in MAPPERS.glob("*.py") for name in imported_by(file)]
    parts = {name[1] for name in names if name[0] == PACKAGE.name}
    assert parts <= {"__version__", "errors", "core", "protocol", "singer"}


def test_the_mappers_modules_import_each_other_one_way():
    imports = {
        file.stem: {name[1] for name in imported_by(file) if name[0] == MAPPERS.name}
        for file in MAPPERS.glob("*.py")
    }
    assert set(TopologicalSorter(imports).static_order()) >= imports.keys()


def test_a_public_class_name_means_one_thing():
    files = defaultdict(list)
    for file in (*PACKAGE.rglob("*.py"), *MAPPERS.glob("*.py")):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(str(file.relative_to(CHECKOUT)))
    assert {name: places for name, places in files.items() if len(places) > 1} == {}

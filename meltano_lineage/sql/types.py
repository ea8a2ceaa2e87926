"""The type of an expression, where it is obvious, in the words that Singer schemas give."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.sql.values import common_type

_DECLARED = {
    name: kind
    for kind, names in {
        "string": [*(t.name for t in exp.DataType.TEXT_TYPES), "UUID", "BPCHAR", "LONGTEXT"],
        "integer": [*(t.name for t in exp.DataType.INTEGER_TYPES), "SERIAL", "BIGSERIAL"],
        "number": [t.name for t in exp.DataType.REAL_TYPES],
        "date-time": [t.name for t in exp.DataType.TEMPORAL_TYPES],
        "date": ["DATE", "DATE32"],
        "time": ["TIME", "TIMETZ"],
        "boolean": ["BOOLEAN", "BIT"],
        "object": ["JSON", "JSONB", "OBJECT", "STRUCT", "MAP", "HSTORE"],
        "array": ["ARRAY", "LIST"],
    }.items()
    for name in names
}
# By the key of sqlglot's node class.
_RESULTS = {
    key: kind
    for kind, keys in {
        "string": "lower upper trim concat concatws substring left right replace regexpreplace "
        "md5 initcap splitpart pad tochar timetostr groupconcat jsonextractscalar "
        "jsonbextractscalar national rawstring",
        "integer": "count countif approxdistinct rownumber rank denserank ntile length year "
        "month day quarter strposition arraysize",
        "number": "avg stddev stddevpop stddevsamp variance variancepop sqrt ln percentrank",
        "boolean": "boolean not and or logicaland logicalor",
        "date": "currentdate date strtodate tsordstodate datefromparts lastday",
        "date-time": "currenttimestamp currentdatetime strtotime unixtotime",
        "time": "currenttime",
        "array": "array arrayagg split stringtoarray",
        "object": "struct jsonobject",
    }.items()
    for key in keys.split()
}
_AS_ARGUMENT = (
    exp.Paren | exp.Window | exp.Filter | exp.IgnoreNulls | exp.Min | exp.Max | exp.AnyValue
) | (exp.Lag | exp.Lead | exp.FirstValue | exp.LastValue | exp.Nullif | exp.WithinGroup)
_NUMERIC = exp.Sum | exp.Abs | exp.Neg | exp.Round | exp.Add | exp.Sub | exp.Mul | exp.Div
_DEEPEST = 12


def declared_type(node: exp.Expr | None) -> str:
    if not isinstance(node, exp.DataType):
        return UNTYPED
    name = _DECLARED.get(getattr(node.this, "name", ""), UNTYPED)
    whole = name == "number" and [size.name for size in node.expressions][1:] == ["0"]
    return "integer" if whole else name


def type_of(node: exp.Expr, of_column: Callable[[exp.Expr], str], depth: int = 0) -> str:
    if isinstance(node, exp.Cast):
        return declared_type(node.to)
    if isinstance(node, exp.Literal):
        return "string" if node.is_string else "integer" if node.name.isdigit() else "number"
    if known := _RESULTS.get(node.key):
        return known
    if isinstance(node, exp.Predicate):
        return "boolean"
    operands = _operands(node) if depth < _DEEPEST else []
    if not operands:
        return of_column(node)
    types = {type_of(one, of_column, depth + 1) for one in operands if type(one) is not exp.Null}
    if isinstance(node, exp.DPipe):
        return "string" if "string" in types and "array" not in types else UNTYPED
    common = common_type(types)
    if isinstance(node, _NUMERIC) and common != "integer":
        return common if common == "number" else UNTYPED
    return "number" if isinstance(node, exp.Div) else common


def _operands(node: exp.Expr) -> list[exp.Expr]:
    """The arguments that decide a node's type."""
    if isinstance(node, exp.Case):
        found = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If):
        found = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        found = [node.this, *node.expressions]
    elif isinstance(node, _NUMERIC | exp.DPipe):
        found = [node.this, node.expression]
    else:
        found = [node.this] if isinstance(node, _AS_ARGUMENT) else []
    return [one for one in found if isinstance(one, exp.Expr)]

"""The SQL functions that OpenLineage calls masking: those that hash, and those that count."""

from __future__ import annotations

import re

HASHES = re.compile(
    r"md5\w*|sha\d*(_?(digest|hex|binary))?|func_sha1|farm_?fingerprint(64)?|digest|hmac|crypt"
    r"|(standard|ora_|fnv_|city|sip|xx|murmur3?_?(32_)?)?hash(\d+|bytes|text|_agg)?"
)
COUNTS = re.compile(r"(approx_|regr_?)?count(_?if|_big|_distinct)?|approx_?distinct|uniq(exact)?")
_CALL = re.compile(r"(\w+)\s*\(")


def masks_by_counting(expression: str) -> bool:
    """For an expression that masks a column: whether it can only have done so with a count."""
    called = _CALL.findall(expression.lower())
    return any(map(COUNTS.fullmatch, called)) and not any(map(HASHES.fullmatch, called))

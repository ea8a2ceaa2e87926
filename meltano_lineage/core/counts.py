"""OpenLineage calls both a hash and a count masking. Only a count keeps nothing of the value."""

from __future__ import annotations

import re
from itertools import accumulate

COUNTS = re.compile(r"(approx_|regr_?)?count(_?if|_big|_distinct)?|approx_?distinct|uniq(exact)?")


def is_count(expression: str | None) -> bool:
    """Whether it is one whole call of a function that counts, with nothing around it."""
    name, _, rest = (expression or "").lower().partition("(")
    if not (COUNTS.fullmatch(name) and rest.endswith(")")):
        return False
    depths = list(accumulate((sign == "(") - (sign == ")") for sign in rest[:-1]))
    return not depths or min(depths) >= depths[-1] == 0

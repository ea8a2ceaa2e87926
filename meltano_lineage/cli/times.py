"""Moments as people type them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

from meltano_lineage.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE = re.compile(
    r"(\d{1,5}) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?", re.IGNORECASE
)


def parse_when(text: str) -> datetime:
    """An age such as `12h`, or an ISO 8601 date or time. Without an offset it is UTC."""
    if age := _AGE.fullmatch(text.strip()):
        return datetime.now(timezone.utc) - timedelta(**{_UNITS[age[2][0].lower()]: int(age[1])})
    from dateutil.parser import isoparse

    try:
        moment = isoparse(text.strip().replace("/", "-"))
    except (ValueError, OverflowError):
        raise UsageError(
            f"`{text}` is not a time that has one meaning.",
            "Give an age (90m, 12h, 7d), a date (2027-01-31) or a time (2027-01-31T08:00+01:00).",
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)

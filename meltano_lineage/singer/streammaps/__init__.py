"""What a stream map does to streams and columns, for the utility and the mappers alike.

`analyse` reduces a config to a form that holds no literal and no secret. `routes` says which
entries apply to a stream, `describe` gives the lineage of an output whose columns are known, and
`predict` works those columns out as the Singer SDK would.
"""

from meltano_lineage.singer.streammaps.analysis import analyse, analyse_transformations, is_null
from meltano_lineage.singer.streammaps.lineage import describe, predict, removed
from meltano_lineage.singer.streammaps.model import StreamMap, StreamMapError, StreamMaps
from meltano_lineage.singer.streammaps.routing import Route, matches, routes

__all__ = [
    "Route",
    "StreamMap",
    "StreamMapError",
    "StreamMaps",
    "analyse",
    "analyse_transformations",
    "describe",
    "is_null",
    "matches",
    "predict",
    "removed",
    "routes",
]

"""Redash's queries and dashboards, as jobs with column lineage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import requests
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, Gap, Origin
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import SetupError
from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import RedashServer
from meltano_lineage.sources.bi.connections import matches
from meltano_lineage.sources.bi.jobs import ItemJob, item_name, items_of, server_namespace
from meltano_lineage.sources.redash import results
from meltano_lineage.sources.redash.answers import DataSource, RedashDashboard, SavedQuery
from meltano_lineage.sources.redash.client import Absent, RedashClient
from meltano_lineage.sources.redash.data_sources import EXCLUDE_FIX, Connection, connection_of
from meltano_lineage.sources.redash.parameters import dropdown_queries
from meltano_lineage.sources.redash.queries import analyse_saved
from meltano_lineage.sql.cache import Analyser

_GIVE_RIGHTS = "Put the key's user in a group of each data source."
_DETACHED = Connection(
    "", None, Gap("Its data source is deleted or hidden.", f"{_GIVE_RIGHTS} {EXCLUDE_FIX}")
)


def read_redash(
    settings: Settings, analyser: Analyser, last: Sequence[Transform] = ()
) -> list[Transform]:
    """Raises LineageError if the server cannot be read whole, or shows nothing.

    `last` is the last reading. What the lists no longer have is asked for: it may only be hidden.
    """
    if (server := settings.redash) is None:
        raise SetupError("Redash is not configured.", "Give the `redash` setting a `url`.")
    with requests.Session() as session:
        client = RedashClient(session, server.url, settings.redash_api_key, settings.timeout)
        return _Reader(client, server, analyser, last).transforms()


class _Reader:
    def __init__(
        self,
        client: RedashClient,
        server: RedashServer,
        analyser: Analyser,
        last: Sequence[Transform],
    ) -> None:
        self._client, self._server, self._analyser = client, server, analyser
        self._namespace = server_namespace("redash", client.url)
        self._groups = set(map(str, client.user().groups))
        self._sources = {each.id: each for each in client.data_sources()}
        self._saved: dict[int, SavedQuery | Absent] = {each.id: each for each in client.queries()}
        self._connection = cache(self._connect)
        self._results = results.ResultTables(analyser.warehouse)
        self._jobs: dict[int, ItemJob] = {}
        self._hidden: dict[int, Transform] = {}
        self._last_queries = items_of(last, self._namespace, "query")
        self._last_boards = items_of(last, self._namespace, "dashboard")

    def transforms(self) -> list[Transform]:
        client = self._client
        if not self._saved:
            raise client.error("shows no query", _GIVE_RIGHTS)
        unlisted = sorted(self._last_queries.keys() - self._saved.keys())
        self._saved |= {number: client.query(number) for number in unlisted}
        self._hidden = {
            number: self._keep_query(number)
            for number in unlisted
            if self._saved[number] is Absent.HIDDEN
            and not self._excludes(self._last_queries[number].description or "")
        }
        wanted = [
            n for n, q in self._saved.items() if isinstance(q, SavedQuery) and self._is_wanted(q)
        ]
        boards = self._dashboards()
        shown = {each.id: each for board in boards for each in _queries_on(board)}
        self._saved |= shown
        queries = {each.id: self._read_query(each) for each in self._in_order([*wanted, *shown])}
        if not queries:
            raise client.error(
                "shows no query to read", "Check `exclude` and `drafts` in `redash`."
            )
        queries = self._hidden | queries
        return [
            *(queries[number] for number in sorted(queries)),
            *map(self._read_dashboard, boards),
            *map(_unlisted, filter(self._is_unlisted, self._sources.values())),
        ]

    def _dashboards(self) -> list[RedashDashboard]:
        listed = {each.id: self._is_wanted(each) for each in self._client.dashboards()}
        numbers = dict.fromkeys(self._last_boards, True) | listed
        boards = (self._client.dashboard(n) for n in sorted(numbers) if numbers[n])
        return [b for b in boards if isinstance(b, RedashDashboard) and self._is_wanted(b)]

    def _is_wanted(self, item: SavedQuery | RedashDashboard) -> bool:
        is_in_use = not item.is_archived and (self._server.drafts or not item.is_draft)
        return is_in_use and not self._is_excluded(item)

    def _is_excluded(self, item: SavedQuery | RedashDashboard | DataSource) -> bool:
        source = self._source_of(item) if isinstance(item, SavedQuery) else None
        return any(self._excludes(each.name) for each in (item, source) if each)

    def _excludes(self, name: str) -> bool:
        return any(matches(name, glob) for glob in self._server.exclude)

    def _is_unlisted(self, source: DataSource) -> bool:
        """Even an administrator's lists have only the queries of its own groups."""
        is_outside = source.groups is not None and self._groups.isdisjoint(source.groups)
        return is_outside and not self._is_excluded(source)

    def _source_of(self, query: SavedQuery) -> DataSource | None:
        return self._sources.get(query.data_source_id or 0)

    def _connect(self, number: int | None) -> Connection:
        if (source := self._sources.get(number or 0)) is None:
            return _DETACHED
        if source.type == results.TYPE:
            return results.CONNECTION
        return connection_of(source, self._server.data_sources, self._analyser.warehouse)

    def _in_order(self, numbers: list[int]) -> Iterator[SavedQuery]:
        """These queries and those that they use, archived or drafts too, each after its own."""
        seen: set[int] = set()
        waiting: list[int | SavedQuery] = [*sorted(numbers, reverse=True)]
        while waiting:
            if isinstance(item := waiting.pop(), SavedQuery):
                yield item
            elif item not in seen:
                seen.add(item)
                if item not in self._saved:
                    self._saved[item] = self._client.query(item)
                if isinstance(query := self._saved[item], SavedQuery) and not self._is_excluded(
                    query
                ):
                    waiting += [query, *dropdown_queries(query)]
                    if self._connection(query.data_source_id) is results.CONNECTION:
                        waiting += sorted(results.mentioned_queries(query.query))

    def _read_query(self, saved: SavedQuery) -> Transform:
        connection = self._connection(saved.data_source_id)
        analysed = query = analyse_saved(saved, connection, self._analyser)
        if connection is results.CONNECTION:
            query = self._results.resolved(query)
        output = Dataset(
            item_name(self._namespace, "query", saved.id, saved.name),
            [Column(name, UNTYPED) for name in query.origins] or None,
            {name: origins for name, origins in query.origins.items() if origins},
            list(query.row_origins),
            description=saved.description or saved.name,
            type="CHART",
        )
        job = ItemJob("Redash", output, "QUERY", saved.name)
        job.inputs, job.gaps = list(query.tables), list(query.gaps)
        if job.inputs or not job.gaps:  # A job with gaps and no inputs is known to read anything.
            self._add_dropdowns(job, dropdown_queries(saved))
        self._jobs[saved.id] = job
        self._results.add(saved.id, output, has_all_columns=analysed.has_all_columns)
        return job.transform(analysed.script, sorted(saved.tags))

    def _keep_query(self, number: int) -> Transform:
        last = self._last_queries[number]
        [output], title = last.outputs, last.description or ""
        self._jobs[number] = job = ItemJob("Redash", output, "QUERY", title)
        reason = f"Redash's query {title!r} is now hidden from this user, so it is as last read."
        job.gaps = list(dict.fromkeys([*last.gaps, Gap(reason, f"{_GIVE_RIGHTS} {EXCLUDE_FIX}")]))
        self._results.add(number, output, has_all_columns=len(job.gaps) == 1)
        return replace(last, gaps=job.gaps)

    def _add_dropdowns(self, job: ItemJob, numbers: Iterable[int]) -> None:
        """A dropdown's choices are its query's column `value`, or else the first."""
        for number in numbers:
            if (other := self._jobs.get(number)) is None:
                if isinstance(self._saved[number], Absent):
                    reason = "The query of one of its dropdowns is deleted or hidden."
                    job.gaps.append(Gap(reason, _GIVE_RIGHTS))
                continue
            job.inputs.append(other.output)
            names = [column.name for column in other.output.columns or ()]
            first = [] if other.gaps else names  # A gap may hide the first.
            if chosen := [name for name in names if name.lower() == "value"] or first:
                job.output.row_origins.append(Origin(other.output.name, chosen[0], "FILTER"))

    def _read_dashboard(self, board: RedashDashboard) -> Transform:
        output = Dataset(item_name(self._namespace, "dashboard", board.id, board.name))
        output.type = "DASHBOARD"
        output.description = f"{board.name} ({self._client.url}/dashboards/{board.id})"
        job = ItemJob("Redash", output, "DASHBOARD", board.name)
        shown = {each.id for each in _queries_on(board) if each.id in self._jobs}
        if hidden := sum(widget.restricted for widget in board.widgets or ()):
            job.gaps.append(Gap(f"This user cannot see {hidden} of its widgets.", _GIVE_RIGHTS))
            last = self._last_boards.get(board.id)
            had = {each.name for each in last.inputs} if last else set()
            shown |= {number for number in self._hidden if self._jobs[number].output.name in had}
        for number in sorted(shown):
            job.show(number, self._jobs[number])
        return job.transform(tags=sorted(board.tags))


def _queries_on(board: RedashDashboard) -> list[SavedQuery]:
    return [each.visualization.query for each in board.widgets or () if each.visualization]


def _unlisted(source: DataSource) -> Transform:
    """A job that stands for the queries which are not known."""
    reason = f"Redash does not list the queries of its data source {source.name!r} to this user."
    return Transform(
        name=f"redash.data_source.{source.id}",
        integration="REDASH",
        kind="QUERY",
        gaps=[Gap(reason, f"{_GIVE_RIGHTS} {EXCLUDE_FIX}")],
    )

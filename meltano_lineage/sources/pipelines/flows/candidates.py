"""The sequences of hops that a run may have had: one if it has a record, else all that fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, permutations, product

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.settings import Settings, naming
from meltano_lineage.singer.streammaps.model import MapperKind, StreamMaps
from meltano_lineage.sources.pipelines.connectors.config import RECORD_FIX
from meltano_lineage.sources.pipelines.connectors.registry import runs_on_sdk
from meltano_lineage.sources.pipelines.flows.hops import Hop, PredictedHop, TracedHop
from meltano_lineage.sources.pipelines.flows.planned import PlannedHop, PlannedSetup
from meltano_lineage.store.evidence.pipelines import Connector, InlineMaps, PipelineEvidence

MAX_CANDIDATES = 1000

Chain = tuple[Hop, ...]

EXACT_FIX = f"{RECORD_FIX} Or switch the mapper to mapper-lineage, which logs what it does."


class Candidates:
    """`extractor`, `mappers` and `loader` each list the alternatives for that part of the run."""

    def __init__(self, evidence: PipelineEvidence, settings: Settings) -> None:
        run, setup = evidence.run, evidence.setup
        self._run, self._setup, self._settings = run, setup, settings
        self.gaps: list[Gap] = []
        self._tracing = Counter(hop.mapper for hop in run.hops) | Counter(run.announced)
        # Meltano gives every process of one mapper the name of the first one's mapping.
        claims = Counter((hop.mapper, hop.mapping) for hop in run.hops)
        names = [hop.mapping if claims[hop.mapper, hop.mapping] == 1 else None for hop in run.hops]
        self._traced = [
            TracedHop(name, _title(name, run.hops[index].mapper), index=index, streams=streams)
            for index, (name, streams) in enumerate(zip(names, setup.traced, strict=True))
        ]
        self._configured = {name: self._configured_hop(name) for name in setup.mappings}

        timed = any("sync_duration" in activity.metrics for activity in run.extracted.values())
        counted = any(activity.metrics for activity in run.loaded.values())
        self.extractor = self._inline(setup.extractor, setup.extractor_maps, logs_like_sdk=timed)
        self.loader = self._inline(setup.loader, setup.loader_maps, logs_like_sdk=counted)
        self.mappers = list(islice(self._mapper_chains(), MAX_CANDIDATES + 1))
        if not 0 < len(self.mappers) <= MAX_CANDIDATES:
            self.mappers = [(Hop(None, ", ".join(run.mappers)),)]

    def first_traced(self) -> TracedHop | None:
        """The hop that got the extractor's output, if it logged what it got."""
        first = self._traced[0] if self._traced else None
        return first if all(hops[:1] == (first,) for hops in self.mappers) else None

    def _inline(
        self, connector: Connector | None, maps: InlineMaps | None, *, logs_like_sdk: bool
    ) -> list[Chain]:
        """Only a plugin on the Singer SDK acts on the maps in its config."""
        if connector is None or maps is None:
            return [()]
        like = naming.connector_override(self._settings, connector).like
        on_sdk = runs_on_sdk(connector, like)
        if on_sdk is False and not logs_like_sdk:
            reason = f"{connector.name} ignores the stream maps in its config."
            self.gaps.append(Gap(reason, "Move them to a mapping of mapper-lineage."))
            return [()]
        self.gaps += maps.gaps
        title = f"{connector.name}'s stream maps"
        chains: list[Chain] = [
            (Hop(None, title) if reading is None else PredictedHop(None, title, maps=reading),)
            for reading in maps.readings
        ]
        return chains if on_sdk or maps.declared or logs_like_sdk else [*chains, ()]

    def _kind(self, mapping: str) -> MapperKind | None:
        config = self._setup.mappings[mapping]
        like = naming.mapper_like(self._settings, config.mapper)
        return like or config.kind

    def _configured_hop(self, name: str) -> Hop:
        config, kind = self._setup.mappings[name], self._kind(name)
        title = _title(name, config.mapper)
        if isinstance(self._setup, PlannedSetup) and name in self._setup.own:
            maps = config.readings.get("meltano-map-transformer", StreamMaps())
            return PlannedHop(name, title, maps=maps, own=self._setup.own[name])
        if kind and kind in config.readings:
            return PredictedHop(name, title, maps=config.readings[kind])
        return Hop(name, title, config.may_rename)

    def _mapper_chains(self) -> Iterator[Chain]:
        run, setup = self._run, self._setup
        if setup.basis == "record":
            names = setup.commanded or []
            tracing = [name for name in names if setup.mappings[name].mapper in self._tracing]
            if len(tracing) == len(self._traced):
                yield self._named(names)
            else:  # Some logged no lineage line, having been sent nothing or stopped early.
                yield tuple(self._configured[name] for name in names)
            return
        if self._tracing.total() > len(self._traced):
            return  # A mapper started and then said nothing.
        named = run.mappings or setup.commanded
        if named is not None and self._fits(named, exact=True):
            yield self._named(named)
            return
        fitting = [names for names in setup.jobs if self._fits(names, exact=False)]
        for names in (names for names in setup.jobs if names not in fitting):
            debug("candidate rejected", mappings=names, why="other mappers logged")
        yield from map(self._named if len(fitting) == 1 else self._hops, fitting)
        if not (fitting and run.mappers):
            for hops in self._arrangements():
                yield hops
                yield from ((*hops, silent) for silent in self._cut_off())

    def _fits(self, names: list[str], *, exact: bool) -> bool:
        """Whether these mappings could have left this log."""
        run, mappings = self._run, self._setup.mappings
        if not all(name in mappings for name in names):
            return False
        used = Counter(mappings[name].mapper for name in names)
        traced = [name for name in names if mappings[name].mapper in self._tracing]
        return (
            used.keys() >= set(run.mappers)
            and all(used[mapper] == n for mapper, n in (run.processes | self._tracing).items())
            and all(
                hop.name in (name, None) for hop, name in zip(self._traced, traced, strict=True)
            )
            and (
                exact or all(mappings[n].mapper in run.mappers or self._is_quiet(n) for n in names)
            )
        )

    def _is_quiet(self, mapping: str) -> bool:
        """Whether its mapper can run without logging. transform-field logs only its exit."""
        config = self._setup.mappings[mapping]
        return not config.loud and (config.kind is None or self._run.result != "COMPLETE")

    def _cut_off(self) -> Iterator[Hop]:
        for name, config in self._setup.mappings.items():
            if config.kind and config.mapper not in self._run.mappers and self._is_quiet(name):
                yield self._configured[name]

    def _hops(self, names: list[str]) -> Chain:
        traced = iter(self._traced)
        return tuple(
            next(traced)
            if self._setup.mappings[name].mapper in self._tracing
            else self._configured[name]
            for name in names
        )

    def _named(self, names: list[str]) -> Chain:
        """The one chain that fits, which also tells what its traced hops are called."""
        hops = self._hops(names)
        for hop, name in zip(hops, names, strict=True):
            hop.name, hop.title = name, _title(name, "")
        return hops

    def _arrangements(self) -> Iterator[Chain]:
        """Every choice of mappings for the mappers that logged, in every order."""
        untraced = [mapper for mapper in self._run.mappers if mapper not in self._tracing]
        choices = [list(islice(self._choices(mapper), MAX_CANDIDATES + 1)) for mapper in untraced]
        for chosen in product(*choices):
            yield from _interleavings([tuple(self._traced), *chosen])

    def _choices(self, mapper: str) -> Iterator[Chain]:
        own = [self._configured[n] for n, c in self._setup.mappings.items() if c.mapper == mapper]
        count = self._run.processes.get(mapper)
        if not any(hop.evidence for hop in own) or (count or 0) > len(own):
            name = own[0].name if len(own) == 1 else None
            yield (Hop(name, mapper, not own or any(hop.may_rename for hop in own)),)
        else:
            lengths = [count] if count else range(1, len(own) + 1)
            yield from chain.from_iterable(permutations(own, length) for length in lengths)


def _title(mapping: str | None, mapper: str) -> str:
    return f"mapping {mapping}" if mapping else mapper


def _interleavings(chains: list[Chain]) -> Iterator[Chain]:
    """Every merge of the chains that keeps the order within each."""
    chains = [hops for hops in chains if hops]
    if len(chains) <= 1:
        yield chains[0] if chains else ()
        return
    for index, (first, *rest) in enumerate(chains):
        for tail in _interleavings([*chains[:index], tuple(rest), *chains[index + 1 :]]):
            yield (first, *tail)

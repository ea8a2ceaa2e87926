"""Which output each of a loader's column lists is about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from meltano_lineage.sources.pipelines.connectors.identifiers import postgres_fold
from meltano_lineage.sources.pipelines.flows.model import Output
from meltano_lineage.store.evidence.runs import LoggedColumns


class ColumnLists:
    """target-postgres names only a temporary table. Such lists are placed by elimination."""

    def __init__(
        self, logged: Sequence[LoggedColumns], outputs: list[Output], received: Collection[str]
    ) -> None:
        self.of: dict[Output, list[LoggedColumns]] = defaultdict(list)
        self.unplaced: list[LoggedColumns] = []
        """The run's own lists that fit no output."""
        self.unsure: set[Output] = set()
        """The outputs that a list which fits none may be about."""
        self._predicted = {
            output: _folded([column.name for column in output.dataset.columns])
            for output in (outputs if logged else ())
            if output.dataset.columns is not None
        }
        places = _places(outputs) if logged else {}
        nameless = []
        for each in logged:
            found = places.get(each.stream or tuple(map(postgres_fold, each.table)), [])
            if not (each.stream or each.table):
                nameless.append(each)
            elif len(found) == 1:
                self.of[found[0]].append(each)
            elif not (each.earlier or any(self._fits(each, output) for output in found)):
                self.unplaced.append(each)
        # An output whose columns are not known may have any list, and has a gap already.
        if nameless and len(self._predicted) == len(outputs):
            loaded = [output for output in outputs if output.stream in received]
            self._place_own([each for each in nameless if not each.earlier], loaded)
            self._place_earlier(nameless, [o for o in outputs if o.stream not in received])

    def _fits(self, logged: LoggedColumns, output: Output) -> bool:
        names, predicted = _folded(logged.names), self._predicted.get(output)
        return predicted in (None, names) or (
            logged.kind == "added" and names <= (predicted or names)
        )

    def _place_own(self, lists: list[LoggedColumns], loaded: list[Output]) -> None:
        """Each stream of which the loader counted rows has logged a list."""
        by_names = {_folded(each.names): each for each in lists}
        expected = set(self._predicted.values())
        odd = [each for names, each in by_names.items() if names not in expected]
        changed = [output for output in loaded if self._predicted[output] not in by_names]
        if len(odd) == len(changed) <= 1:
            for output in loaded:
                self.of[output].append(by_names.get(self._predicted[output]) or odd[0])
        elif lists:
            self.unplaced += odd
            self.unsure.update(changed)
            written = _folded([name for each in lists for name in each.names])
            for output in changed:  # A column that is in no list is not in this output's.
                kept = (c.name for c in output.dataset.columns or ())
                names = tuple(name for name in kept if postgres_fold(name) in written)
                self.of[output].append(replace(lists[0], names=names))

    def _place_earlier(self, lists: list[LoggedColumns], idle: list[Output]) -> None:
        """A stream with no rows in this run may be the one that an earlier list was about."""
        seen, expected = {_folded(each.names) for each in lists}, set(self._predicted.values())
        odd = [each for each in lists if each.earlier and _folded(each.names) not in expected]
        unseen = [output for output in idle if self._predicted[output] not in seen]
        if len(odd) == len(unseen) == 1:
            names = _folded(odd[0].names)
            shared = {output: len(names & own) for output, own in self._predicted.items()}
            if shared.pop(unseen[0]) > max(shared.values(), default=0):
                self.of[unseen[0]].append(odd[0])
                return
        self.unsure.update(idle if odd else ())


def _folded(names: Sequence[str]) -> frozenset[str]:
    return frozenset(map(postgres_fold, names))


def _places(outputs: list[Output]) -> dict[str | tuple[str, ...], list[Output]]:
    """The outputs by stream, and by each way to qualify their table."""
    places: dict[str | tuple[str, ...], list[Output]] = defaultdict(list)
    for output in outputs:
        if output.counted_as:  # Not a child table.
            places[output.stream].append(output)
        parts = tuple(map(postgres_fold, output.located.name.split(".")))
        for start in range(len(parts)):
            places[parts[start:]].append(output)
    return places

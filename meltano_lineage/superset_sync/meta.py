"""What the keys of dbt's `meta` mean in Superset. A new key is one row."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import msgspec

from meltano_lineage.core.datasets import Gap
from meltano_lineage.sources.bi.api import Json
from meltano_lineage.superset_sync.fields import lookup, value_of
from meltano_lineage.superset_sync.models import by_name

_BI = "bi_integration."


class Key(NamedTuple):
    type: Any
    field: str | None = None
    """None for a key that has its effect through another."""


MODEL_KEYS = {
    "certification.certified_by": Key(str, "extra.certification.certified_by"),
    "certification.details": Key(str, "extra.certification.details"),
    "model_maturity": Key(str),
    "owners": Key(list[int], "owners"),
    f"{_BI}auto_register": Key(bool),
    f"{_BI}prohibit_manual_editing": Key(bool, "is_managed_externally"),
    f"{_BI}main_timestamp_column": Key(str, "main_dttm_col"),
    f"{_BI}filter_value_extraction.enable": Key(bool, "filter_select_enabled"),
    f"{_BI}filter_value_extraction.where": Key(str, "fetch_values_predicate"),
    f"{_BI}results_cache_timeout_seconds": Key(int, "cache_timeout"),
    f"{_BI}warning_markdown": Key(str, "extra.warning_markdown"),
}
COLUMN_KEYS = {
    "verbose_name": Key(str, "verbose_name"),
    "unit": Key(str),
    f"{_BI}is_filterable": Key(bool, "filterable"),
    f"{_BI}is_groupable": Key(bool, "groupby"),
}
_FORMS = {str: "a text", bool: "true or false", int: "a number", list[int]: "Superset's user ids"}


class Meta:
    """The usable values of one model's or column's `meta`. An empty one counts as absent."""

    def __init__(self, written: Json, keys: dict[str, Key], place: str) -> None:
        self._keys, self._place = keys, place
        self._values: Json = {}
        self.warnings: list[Gap] = []
        for name, key in keys.items():
            value = lookup(written, name)
            if isinstance(value, str) or (key.type is str and type(value) in (int, float)):
                value = str(value).strip()
            if value in (None, "", []):
                continue
            try:
                self._values[name] = msgspec.convert(value, key.type, strict=False)
            except msgspec.ValidationError:
                self._reject(name, _FORMS[key.type])

    @property
    def registers(self) -> bool:
        return bool(self._values.get(f"{_BI}auto_register"))

    def dataset_fields(self, dataset: Json) -> Json:
        values = dict(self._values)
        values.pop("certification.details", None)
        if details := self._details(dataset):
            values["certification.details"] = details
        if owners := values.get("owners"):
            values["owners"] = sorted({*owners, *(owner["id"] for owner in dataset["owners"])})
        if column := values.pop(key := f"{_BI}main_timestamp_column", None):
            names = {each["column_name"]: each["column_name"] for each in dataset["columns"]}
            if found := by_name(names, column):
                values[key] = found
            else:
                self._reject(key, "a column of the dataset")
        return self._fields(values)

    def _details(self, dataset: Json) -> str | None:
        """Superset shows a dataset with any details as certified, so they need a certifier."""
        given = [key for key in ("certification.details", "model_maturity") if key in self._values]
        if not given:
            return None
        certifier = self._values.get("certification.certified_by")
        if not (certifier or value_of(dataset, "extra.certification.certified_by")):
            for key in given:
                self._reject(key, "a `certification.certified_by` to go with")
            return None
        details = self._values.get("certification.details")
        if maturity := self._values.get("model_maturity"):
            present = str(value_of(dataset, "extra.certification.details") or "")
            details = details or re.sub(r"(^|; )maturity: [^;\n]*$", "", present)
            details = "; ".join(filter(None, (details, f"maturity: {maturity}")))
        return details

    def column_fields(self, column: Json, *, has_our_label: bool) -> Json:
        values = dict(self._values)
        if unit := values.get("unit"):
            # Brackets that somebody typed are part of the label, not an earlier unit.
            former = r"[^][]*" if has_our_label else re.escape(unit)
            present = re.sub(rf" \[{former}\]$", "", column.get("verbose_name") or "")
            label = values.get("verbose_name") or present
            label = label or column["column_name"].replace("_", " ").title()
            values["verbose_name"] = f"{label} [{unit}]"
        return self._fields(values)

    def _fields(self, values: Json) -> Json:
        return {field: value for name, value in values.items() if (field := self._keys[name].field)}

    def _reject(self, key: str, form: str) -> None:
        reason = f"`{key}` in the meta of {self._place} is left out."
        self.warnings.append(Gap(reason, f"Give it {form}."))

"""The utility's settings, and the names and labels that they ask for."""

from meltano_lineage.settings.utility import Settings, SettingsByEnvironment

__all__ = ["Settings", "SettingsByEnvironment"]

"""A Meltano project, read from its files as Meltano would read it."""

from meltano_lineage.project.plugin import Plugin
from meltano_lineage.project.project import Mapping, Project, Schedule

__all__ = ["Mapping", "Plugin", "Project", "Schedule"]

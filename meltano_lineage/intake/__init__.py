"""Takes what is new in the logs, dbt's artifacts, SQL folders and Superset into the store."""

from meltano_lineage.intake.intake import Intake, Progress, Reading

__all__ = ["Intake", "Progress", "Reading"]

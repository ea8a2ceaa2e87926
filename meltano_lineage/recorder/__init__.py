"""The part that runs inside Meltano: it writes the JSON log, and what each plugin is given.

Nothing is installed there, so it and all that it imports use only the standard library. For dbt's
files it borrows Meltano's PyYAML, Jinja and click. Nothing here may raise into Meltano.
"""

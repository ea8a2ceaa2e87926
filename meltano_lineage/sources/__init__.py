"""Where lineage comes from. Each source has a folder, and none imports another.

To add one, write a `Source` (usually a `DefinitionSource`) in a new folder, list it in `registry`,
and give it a setting in `settings/utility.py` and in the plugin definition.
"""

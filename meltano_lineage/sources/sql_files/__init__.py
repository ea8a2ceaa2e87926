"""Plain SQL files, as jobs."""

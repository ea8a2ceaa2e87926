"""What every part shares. Nothing here knows of Meltano's files, the store or events."""

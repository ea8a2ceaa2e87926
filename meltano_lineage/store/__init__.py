"""One SQLite file with what was seen and what was delivered. It holds no secret and no record."""

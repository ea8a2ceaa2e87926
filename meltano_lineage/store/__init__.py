"""What was seen and what was delivered, in SQLite or PostgreSQL.

It holds no secret and no record.
"""

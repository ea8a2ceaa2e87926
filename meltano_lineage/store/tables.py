"""The store's tables, as SQLite spells them."""

FORMAT_VERSION = 2
TABLES = """
CREATE TABLE IF NOT EXISTS filled (owner TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS left_behind (  -- a row for each run that changed it
    owner TEXT NOT NULL,
    started REAL NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (owner, started)
);
CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS setups (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS dbt_nodes (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    job TEXT NOT NULL,
    environment TEXT,
    started REAL NOT NULL,
    result TEXT NOT NULL,
    visiting INTEGER NOT NULL,  -- seen only in a log that was named for one call
    setup TEXT NOT NULL,
    parent BLOB,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (started, id, environment, visiting, job);
CREATE INDEX IF NOT EXISTS runs_by_job ON runs (job, started, environment, visiting, result, id);
CREATE INDEX IF NOT EXISTS definitions ON runs (environment) WHERE kind = 'definition';
CREATE TABLE IF NOT EXISTS current (  -- the latest complete run of each part of each job
    job TEXT NOT NULL,
    part TEXT NOT NULL,
    started REAL NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (job, part)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS destinations (
    name TEXT NOT NULL,
    environment TEXT NOT NULL,  -- empty for all
    tried REAL NOT NULL,
    PRIMARY KEY (name, environment)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS settled (
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (run, destination)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS answers (
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    event TEXT NOT NULL,
    title TEXT,
    refusal TEXT,
    PRIMARY KEY (run, destination, event)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS retries (  -- how often an event was refused after it was set aside
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    event TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run, destination, event)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS efforts (
    destination TEXT PRIMARY KEY,
    patience REAL NOT NULL,
    probes INTEGER NOT NULL
) WITHOUT ROWID;
"""

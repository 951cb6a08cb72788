-- Format version 1. Never edit this: add a step to `migrations` in schema.c.
PRAGMA application_id = 0x6b67656e;

-- What this machine has built and verified. The plan is NULL where it must be built again.
CREATE TABLE winners (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    plan TEXT, tuned INTEGER NOT NULL, code TEXT,
    PRIMARY KEY (device, problem, cold)
) WITHOUT ROWID;
CREATE INDEX winners_by_code ON winners (code) WHERE code IS NOT NULL;

-- The best result imported from each toolchain; settled once it has been weighed here.
CREATE TABLE imports (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    settled INTEGER NOT NULL,
    PRIMARY KEY (device, problem, cold, toolchain)
) WITHOUT ROWID;

CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, config TEXT NOT NULL, time_us REAL NOT NULL, failure TEXT
);
CREATE INDEX trials_by_key ON trials (device, problem, cold);

CREATE TABLE code (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, bytes BLOB NOT NULL);
CREATE TABLE code_size (total INTEGER NOT NULL);
INSERT INTO code_size VALUES (0);

CREATE TABLE generics (
    family TEXT PRIMARY KEY, code TEXT NOT NULL, kind TEXT NOT NULL, config TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX generics_by_kind ON generics (kind);

CREATE TABLE queue (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    device_name TEXT NOT NULL, threads INTEGER NOT NULL, uses INTEGER NOT NULL,
    PRIMARY KEY (device, problem, cold)
) WITHOUT ROWID;

-- The latest keys whose winners changed, for running daemons. A NULL key stands for all.
CREATE TABLE changes (revision INTEGER PRIMARY KEY, device TEXT, problem TEXT, cold INTEGER);

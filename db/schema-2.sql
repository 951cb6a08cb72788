-- From format version 1 to 2.

-- Without a rowid the inner pages hold whole rows, and plans made the tree twice as deep.
ALTER TABLE winners RENAME TO old_winners;
CREATE TABLE winners (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    plan TEXT, tuned INTEGER NOT NULL, code TEXT,
    PRIMARY KEY (device, problem, cold)
);
INSERT INTO winners SELECT * FROM old_winners;
DROP TABLE old_winners;
CREATE INDEX winners_by_code ON winners (code) WHERE code IS NOT NULL;

-- A winner whose place an import has taken, until that has been built and verified here.
CREATE TABLE displaced (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    PRIMARY KEY (device, problem, cold)
) WITHOUT ROWID;

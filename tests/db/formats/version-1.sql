PRAGMA application_id = 0x6b67656e;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE changes (revision INTEGER PRIMARY KEY, device TEXT, problem TEXT, cold INTEGER);
INSERT INTO "changes" VALUES(1,'hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',0);
CREATE TABLE code (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, bytes BLOB NOT NULL);
INSERT INTO "code" VALUES(1,'5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b',X'636F6465');
CREATE TABLE code_size (total INTEGER NOT NULL);
INSERT INTO "code_size" VALUES(4);
CREATE TABLE generics (
    family TEXT PRIMARY KEY, code TEXT NOT NULL, kind TEXT NOT NULL, config TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX generics_by_kind ON generics (kind);
INSERT INTO "generics" VALUES('d34a569ab7aaa54dacd715ae64953455d86b768846cd0085ef4e9e7471489b7b','5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b','gemm','{"kernel":"test","tile":8}');
CREATE TABLE imports (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    settled INTEGER NOT NULL,
    PRIMARY KEY (device, problem, cold, toolchain)
) WITHOUT ROWID;
INSERT INTO "imports" VALUES('cpu avx2 2t Example','{"op":"transpose","dtype":"f16","shape":[30,40],"perm":[1,0]}',1,'two',1,0.75,'{"kernel":"test","tile":4}',1.0,0);
INSERT INTO "imports" VALUES('hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',0,'two',0,13.25,'{"kernel":"test","tile":32}',0.0,0);
CREATE TABLE queue (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    device_name TEXT NOT NULL, threads INTEGER NOT NULL, uses INTEGER NOT NULL,
    PRIMARY KEY (device, problem, cold)
) WITHOUT ROWID;
INSERT INTO "queue" VALUES('hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',1,'hip:0',0,3);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, config TEXT NOT NULL, time_us REAL NOT NULL, failure TEXT
);
INSERT INTO "trials" VALUES(1,'hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',0,'one','{"kernel":"test","tile":16}',12.5,NULL);
CREATE TABLE winners (
    device TEXT NOT NULL, problem TEXT NOT NULL, cold INTEGER NOT NULL,
    toolchain TEXT NOT NULL, provisional INTEGER NOT NULL, time_us REAL NOT NULL,
    config TEXT NOT NULL, first_us REAL NOT NULL,
    plan TEXT, tuned INTEGER NOT NULL, code TEXT,
    PRIMARY KEY (device, problem, cold)
) WITHOUT ROWID;
INSERT INTO "winners" VALUES('hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',0,'one',0,12.5,'{"kernel":"test","tile":16}',20.0,'{"code":"5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b","workspace_bytes":0,"sizes":[],"launches":[{"symbol":"kernel","grid":[1,1,1],"block":[64,1,1],"shared_bytes":0}]}',1,'5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b');
INSERT INTO "winners" VALUES('hip gfx942:sramecc+:xnack- 304cu','{"op":"gemm","dtype":"f32","m":64,"n":8,"k":8}',1,'one',0,0.0,'{"kernel":"test","tile":8}',0.0,'{"code":"5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b","workspace_bytes":0,"sizes":[],"launches":[{"symbol":"kernel","grid":[1,1,1],"block":[64,1,1],"shared_bytes":0}]}',0,'5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b');
CREATE INDEX winners_by_code ON winners (code) WHERE code IS NOT NULL;
CREATE INDEX trials_by_key ON trials (device, problem, cold);
COMMIT;

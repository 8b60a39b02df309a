-- One for each key of each rule, and for markers, pauses and receipts. Times are Unix microseconds.
CREATE TABLE records (
    namespace  TEXT    NOT NULL,
    kind       INTEGER NOT NULL,
    key        TEXT    NOT NULL,
    keep_until INTEGER NOT NULL,
    value      BLOB    NOT NULL,
    PRIMARY KEY (namespace, kind, key)
) WITHOUT ROWID;
CREATE INDEX records_by_expiry ON records (keep_until);

-- A record's holders, waiters and tickets.
CREATE TABLE members (
    namespace TEXT    NOT NULL,
    kind      INTEGER NOT NULL,
    key       TEXT    NOT NULL,
    role      INTEGER NOT NULL,
    id        TEXT    NOT NULL,
    rank      INTEGER NOT NULL,
    value     BLOB    NOT NULL,
    PRIMARY KEY (namespace, kind, key, role, id)
) WITHOUT ROWID;
CREATE INDEX members_by_rank ON members (namespace, kind, key, role, rank, id);

-- The latest wake-ups for waiters in other processes.
CREATE TABLE wakes (
    serial INTEGER PRIMARY KEY,
    gate   TEXT NOT NULL,
    call   TEXT NOT NULL
);

CREATE TABLE fence (last INTEGER NOT NULL);
INSERT INTO fence VALUES (0);

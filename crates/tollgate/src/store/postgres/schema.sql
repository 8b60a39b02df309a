-- tollgate's tables and functions, format 1. Running this again, or twice at once, is safe.
DO $setup$
BEGIN
PERFORM pg_advisory_xact_lock(hashtextextended('setting up "tollgate"', 0));

IF EXISTS (
    SELECT FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE '"' || nspname || '"' = '"tollgate"' AND relname = 'format'
) THEN
    IF (SELECT max(version) FROM "tollgate".format) > 1 THEN
        RAISE 'the schema "tollgate" is in a newer format than 1; upgrade tollgate';
    END IF;
    RETURN;
END IF;

-- IF NOT EXISTS would need the right to create schemas even where there is one.
IF NOT EXISTS (SELECT FROM pg_namespace WHERE '"' || nspname || '"' = '"tollgate"') THEN
    CREATE SCHEMA "tollgate";
END IF;

CREATE TABLE "tollgate".format (version integer PRIMARY KEY);
INSERT INTO "tollgate".format VALUES (1);

-- One for each key of each rule, and for markers, pauses and receipts. Times are Unix microseconds.
CREATE TABLE "tollgate".records (
    -- A digest of the namespace, kind and key.
    address    uuid     PRIMARY KEY,
    keep_until bigint   NOT NULL,
    -- At or before keep_until. It is indexed in that one's place, so most updates touch no index.
    sweep_at   bigint   NOT NULL,
    kind       smallint NOT NULL,
    namespace  bytea    NOT NULL,
    key        bytea    NOT NULL,
    value      bytea    NOT NULL,
    -- For each role, a rank that no member is below, or null if there are none. Reading from
    -- there skips the index entries of departed members, which stay until the next vacuum.
    floors     bigint[] NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX records_by_sweep ON "tollgate".records (sweep_at);
CREATE INDEX records_by_key ON "tollgate".records (namespace, kind, key) WHERE kind <= 6;

-- A record's holders, waiters and tickets.
CREATE TABLE "tollgate".members (
    -- A digest of the record, role and id.
    address  uuid     PRIMARY KEY,
    record   uuid     NOT NULL,
    rank     bigint   NOT NULL,
    role     smallint NOT NULL,
    id       bytea    NOT NULL,
    value    bytea    NOT NULL,
    -- For a waiter, the record that shows its gate to be alive.
    presence uuid
);
CREATE INDEX members_by_rank ON "tollgate".members (record, role, rank, id);

-- The greatest of these is the latest fencing token. There are many, so that commits do not queue.
CREATE TABLE "tollgate".fences (
    stripe integer PRIMARY KEY,
    latest bigint  NOT NULL
) WITH (fillfactor = 50);
INSERT INTO "tollgate".fences SELECT generate_series(0, 60), 0;

-- The functions only lock, read and write: the rules run in the client. They exist because their
-- plans are kept even behind a pooler. Their settings keep those plans on the indexes, however
-- small the tables were when they were made. Bytes travel as hexadecimal text.

CREATE FUNCTION "tollgate".check_usable(client_format integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    stored integer := (SELECT max(version) FROM "tollgate".format);
BEGIN
    IF stored IS DISTINCT FROM client_format THEN
        RAISE 'the schema "tollgate" is in format %, and this tollgate knows format %',
            stored, client_format USING HINT = 'Upgrade tollgate.';
    END IF;
    -- A standby would grant locks of its own, on state that may be stale.
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only';
    END IF;
END $$;

CREATE FUNCTION "tollgate".lock_id(address uuid) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT uuid_hash_extended(address, '"tollgate".records'::regclass::oid::bigint)
$$;

CREATE FUNCTION "tollgate".wait_for(address uuid, patience_ms integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    PERFORM set_config('lock_timeout', patience_ms::text, true);
    PERFORM pg_advisory_xact_lock("tollgate".lock_id(address));
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Locks the sorted addresses, after "leader" if there is one, and returns those that are busy.
-- It waits only for an address above all that it holds, so there can be no deadlock.
CREATE FUNCTION "tollgate".lock(
    client_format integer,
    leader uuid, leader_patience_ms integer,
    addresses uuid[], patience_ms integer
) RETURNS SETOF uuid
LANGUAGE plpgsql AS $$
DECLARE
    address uuid;
    may_wait boolean := true;
BEGIN
    PERFORM "tollgate".check_usable(client_format);
    IF leader IS NOT NULL THEN
        IF NOT "tollgate".wait_for(leader, leader_patience_ms) THEN
            RETURN NEXT leader;
            RETURN;
        END IF;
    END IF;
    FOREACH address IN ARRAY addresses LOOP
        CONTINUE WHEN pg_try_advisory_xact_lock("tollgate".lock_id(address));
        IF may_wait AND (leader IS NULL OR address > leader) THEN
            CONTINUE WHEN "tollgate".wait_for(address, patience_ms);
        END IF;
        may_wait := false;
        RETURN NEXT address;
    END LOOP;
END $$;

-- Reads records, members, the first members of some roles, and the presence of any waiters there.
CREATE FUNCTION "tollgate".load(
    record_addresses uuid[], member_addresses uuid[],
    page_records uuid[], page_roles smallint[], page_sizes integer[]
) RETURNS TABLE (
    part text, address uuid, number bigint, value text, id text, page bigint, floors bigint[]
)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
AS $$
BEGIN
    RETURN QUERY
    WITH paged AS (
        SELECT p.page, m.*
        FROM unnest(page_records, page_roles, page_sizes)
            WITH ORDINALITY AS p (record, role, size, page),
        LATERAL (
            SELECT r.floors[p.role] AS floor FROM "tollgate".records r
            WHERE r.address = p.record LIMIT 1
        ) r,
        LATERAL (
            SELECT m.address, m.rank, m.value, m.id, m.presence FROM "tollgate".members m
            WHERE m.record = p.record AND m.role = p.role AND m.rank >= r.floor
            ORDER BY m.rank, m.id LIMIT p.size
        ) m
    )
    SELECT 'member', m.address, m.rank, encode(m.value, 'hex'), encode(m.id, 'hex'),
        m.page, NULL::bigint[]
    FROM paged m
    UNION ALL
    SELECT 'member', m.address, m.rank, encode(m.value, 'hex'), encode(m.id, 'hex'), NULL, NULL
    FROM "tollgate".members m WHERE m.address = ANY (member_addresses)
    UNION ALL
    SELECT 'record', wanted.address, r.keep_until, encode(r.value, 'hex'), NULL, NULL, r.floors
    FROM (
        SELECT unnest(record_addresses)
        UNION ALL
        SELECT m.presence FROM paged m WHERE m.presence IS NOT NULL
    ) wanted (address)
    LEFT JOIN LATERAL (
        SELECT r.keep_until, r.value, r.floors FROM "tollgate".records r
        WHERE r.address = wanted.address LIMIT 1
    ) r ON true
    UNION ALL
    SELECT 'fence', NULL, max(f.latest), NULL, NULL, NULL, NULL
    FROM "tollgate".fences f WHERE f.stripe >= 0;

    -- Read last, so that whatever has been swept is expired by this time too.
    part := 'clock';
    number := extract(epoch FROM clock_timestamp()) * 1000000;
    RETURN NEXT;
END $$;

CREATE FUNCTION "tollgate".save(
    emptied_records uuid[], cleared_records uuid[], cleared_roles smallint[],
    removed_members uuid[], removed_records uuid[],
    record_addresses uuid[], record_expiries bigint[], record_kinds smallint[],
    record_namespaces text[], record_keys text[], record_values text[], record_floors text[],
    member_addresses uuid[], member_records uuid[], member_ranks bigint[], member_roles smallint[],
    member_ids text[], member_values text[], member_presences uuid[],
    fence bigint, woken_gates text[], woken_calls text[]
) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
BEGIN
    -- Holders outlive a crash of the server, so their leases must too.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;

    IF emptied_records <> '{}' THEN
        DELETE FROM "tollgate".members WHERE record = ANY (emptied_records);
    END IF;
    FOR i IN 1 .. cardinality(cleared_records) LOOP
        DELETE FROM "tollgate".members
        WHERE record = cleared_records[i] AND role = cleared_roles[i];
    END LOOP;
    IF removed_members <> '{}' THEN
        DELETE FROM "tollgate".members WHERE address = ANY (removed_members);
    END IF;
    IF removed_records <> '{}' THEN
        DELETE FROM "tollgate".records WHERE address = ANY (removed_records);
    END IF;

    IF record_addresses <> '{}' THEN
        INSERT INTO "tollgate".records AS stored
        SELECT address, keep_until, keep_until, kind,
            decode(namespace, 'hex'), decode(key, 'hex'), decode(value, 'hex'), floors::bigint[]
        FROM unnest(
            record_addresses, record_expiries, record_kinds,
            record_namespaces, record_keys, record_values, record_floors
        ) AS given (address, keep_until, kind, namespace, key, value, floors)
        ON CONFLICT (address) DO UPDATE SET
            keep_until = excluded.keep_until,
            sweep_at = least(stored.sweep_at, excluded.keep_until),
            value = excluded.value,
            floors = excluded.floors;
    END IF;
    IF member_addresses <> '{}' THEN
        INSERT INTO "tollgate".members
        SELECT address, record, rank, role, decode(id, 'hex'), decode(value, 'hex'), presence
        FROM unnest(
            member_addresses, member_records, member_ranks, member_roles,
            member_ids, member_values, member_presences
        ) AS given (address, record, rank, role, id, value, presence)
        ON CONFLICT (address) DO UPDATE SET
            rank = excluded.rank, value = excluded.value, presence = excluded.presence;
    END IF;

    IF fence IS NOT NULL THEN
        UPDATE "tollgate".fences SET latest = greatest(latest, fence)
        WHERE stripe = pg_backend_pid() % 61;
    END IF;
    FOR i IN 1 .. cardinality(woken_gates) LOOP
        PERFORM pg_notify('tollgate_' || woken_gates[i], woken_calls[i]);
    END LOOP;
END $$;

-- Visits up to "most" records that may have expired, and drops up to 1,024 of their members.
-- It never waits, so it cannot deadlock as long as it is the last thing before a commit.
CREATE FUNCTION "tollgate".sweep(instant bigint, most integer) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
AS $$
DECLARE
    due record;
    allowance integer := 1024;
    dropped integer;
BEGIN
    FOR due IN
        SELECT address, keep_until FROM "tollgate".records WHERE sweep_at <= instant
        ORDER BY sweep_at LIMIT most FOR UPDATE SKIP LOCKED
    LOOP
        IF due.keep_until > instant THEN
            UPDATE "tollgate".records SET sweep_at = keep_until WHERE address = due.address;
            CONTINUE;
        END IF;
        -- A step that is under way writes a record whole, but its members only where they change.
        IF EXISTS (SELECT FROM "tollgate".members WHERE record = due.address) THEN
            CONTINUE WHEN NOT pg_try_advisory_xact_lock("tollgate".lock_id(due.address));
            DELETE FROM "tollgate".members WHERE address = ANY (ARRAY(
                SELECT address FROM "tollgate".members WHERE record = due.address LIMIT allowance
            ));
            GET DIAGNOSTICS dropped = ROW_COUNT;
            allowance := allowance - dropped;
            IF allowance = 0 THEN
                -- With members missing it must stay dead, even if the clock steps back.
                UPDATE "tollgate".records SET keep_until = 0, sweep_at = 0
                WHERE address = due.address;
                RETURN;
            END IF;
        END IF;
        DELETE FROM "tollgate".records WHERE address = due.address;
    END LOOP;
END $$;

END $setup$;

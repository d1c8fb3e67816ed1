-- Planning searches -------------------------------------------------------------------------------

-- The same query, of which the planner expects twice the matches if it is several plain words. It takes words to be
-- independent, but those that are searched for together mostly occur together, and it would sort thousands of matches.
CREATE FUNCTION likely_together(query tsquery) RETURNS tsquery LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN query::text ~ '^[^|0-9]*&[^|0-9]*$' THEN query || query ELSE query END;
END $$;

-- The few tickets that were last updated long after they were created. stretch.rs says what for.
CREATE INDEX long_lived_tickets ON tickets (tenant_id, updated_at, id, created_at) WHERE updated_at - created_at > '720 hours';

-- Parts of words ----------------------------------------------------------------------------------

-- A hosted database may not offer pg_trgm, and row security keeps LIKE off any index. Lists then read every row.
DO $$
DECLARE
    operators text;
BEGIN
    IF row_security_active('tickets') THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_trgm') THEN
        CREATE SCHEMA trigrams;
        CREATE EXTENSION pg_trgm SCHEMA trigrams;
    END IF;
    SELECT extnamespace::regnamespace || '.gin_trgm_ops' INTO operators FROM pg_extension WHERE extname = 'pg_trgm';
    EXECUTE format('CREATE INDEX subjects_by_trigram ON tickets USING gin (lower(subject) %s) WITH (gin_pending_list_limit = 256)', operators);
    EXECUTE format('CREATE INDEX comments_by_trigram ON ticket_events USING gin (lower(body) %s) WITH (gin_pending_list_limit = 256)
                    WHERE event_type NOT IN (''status_change'', ''field_change'')', operators);
EXCEPTION WHEN feature_not_supported OR insufficient_privilege OR undefined_file OR duplicate_schema THEN
    RAISE WARNING 'parts of subjects and comments are not indexed: %', SQLERRM;
END $$;

-- The ids of the team's tickets whose subject has `part`, or of its comments that have it. NULL says to read the rows in
-- order instead: the index cannot help, or so many match that a page soon fills. The caller reads the rows as itself.
CREATE FUNCTION few_containing(place text, part text) RETURNS bigint[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp SET enable_seqscan = off AS $$
DECLARE
    texts text := CASE place
        WHEN 'subjects' THEN 'SELECT id, lower(subject) AS content FROM tickets WHERE tenant_id = $1'
        WHEN 'comments' THEN 'SELECT id, lower(body) AS content FROM ticket_events
                              WHERE tenant_id = $1 AND event_type NOT IN (''status_change'', ''field_change'')' END;
    pattern text := '%' || regexp_replace(lower(trim(part)), '[\\%_]', '\\\&', 'g') || '%';
    among_newest bigint;
    ids bigint[];
BEGIN
    IF team_tenant() IS NULL OR part !~ '[[:alnum:]]{3}' OR to_regclass(place || '_by_trigram') IS NULL OR row_security_active('tickets') THEN
        RETURN NULL;
    END IF;
    EXECUTE format('SELECT count(*) FROM (%s ORDER BY created_at DESC, id DESC LIMIT 400) newest WHERE content LIKE $2', texts)
    INTO among_newest USING team_tenant(), pattern;
    IF among_newest > 3 THEN
        RETURN NULL;
    END IF;
    -- MATERIALIZED hides the limit from the planner, which would hope for early matches and pass the index over.
    EXECUTE format('WITH found AS MATERIALIZED (SELECT id FROM (%s) texts WHERE content LIKE $2) SELECT ARRAY(TABLE found LIMIT 2000)', texts)
    INTO ids USING team_tenant(), pattern;
    RETURN CASE WHEN cardinality(ids) < 2000 THEN ids END;
END $$;

-- Indexing an import ------------------------------------------------------------------------------

-- Half of an import's work is the word index. A batch leaves its tickets here, and indexes them as soon as it has
-- committed, while the next is being written. What a failure leaves behind, the next batch or a server takes along.
CREATE TABLE unindexed_tickets (
    tenant_id bigint NOT NULL REFERENCES tenants,
    ids bigint[] NOT NULL
);
CALL close_table('unindexed_tickets');

-- A search reads the whole pending list, so it is kept short. Only a batch lets it grow, and then empties it.
ALTER INDEX ticket_words_by_word RESET (gin_pending_list_limit);
ALTER FUNCTION index_new_comments SET gin_pending_list_limit = 256;

CREATE FUNCTION put_off_indexing() RETURNS text LANGUAGE sql
RETURN set_config('tickets.index_later', 'on', true);

CREATE PROCEDURE lock_and_index(ids bigint[]) LANGUAGE plpgsql AS $$
BEGIN
    -- Without the lock, this could miss a comment that is being written.
    PERFORM FROM tickets WHERE tenant_id = current_tenant() AND id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    CALL index_afresh(current_tenant(), ids);
END $$;

CREATE OR REPLACE FUNCTION index_tickets(ids bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET gin_pending_list_limit = 256 AS $$
BEGIN
    IF current_setting('tickets.index_later', true) = 'on' THEN
        INSERT INTO unindexed_tickets VALUES (current_tenant(), ids);
    ELSE
        CALL lock_and_index(ids);
    END IF;
END $$;

CREATE FUNCTION tenants_with_unindexed_tickets() RETURNS SETOF bigint
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$ SELECT DISTINCT tenant_id FROM unindexed_tickets $$;

CREATE FUNCTION index_waiting_tickets() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    waiting bigint[];
BEGIN
    WITH taken AS (DELETE FROM unindexed_tickets WHERE tenant_id = current_tenant() RETURNING ids)
    SELECT array_agg(id) INTO waiting FROM taken, unnest(ids) id;
    IF waiting IS NOT NULL THEN
        CALL lock_and_index(waiting);
        PERFORM gin_clean_pending_list('ticket_words_by_word');
    END IF;
END $$;

-- Full-text search: one document per ticket, so a query's words may be spread over its comments.
CREATE TABLE ticket_words (
    tenant_id bigint NOT NULL,
    ticket_id bigint NOT NULL,
    all_words tsvector NOT NULL,
    public_words tsvector NOT NULL,
    PRIMARY KEY (tenant_id, ticket_id),
    FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE
);
CREATE INDEX ticket_words_by_word ON ticket_words USING gin (all_words) WITH (gin_pending_list_limit = 256);
CALL close_table('ticket_words');

-- `@@` is not leakproof, so a row policy would keep it off the index. The table is closed instead,
-- and these views, which run as its owner, each show one audience its own words.
CREATE VIEW team_search AS
SELECT ticket_id, all_words AS words, tenant_id FROM ticket_words WHERE tenant_id = (SELECT team_tenant());

CREATE VIEW customer_search AS
SELECT w.ticket_id, w.public_words AS words
FROM ticket_words w JOIN tickets t ON (t.tenant_id, t.id) = (w.tenant_id, w.ticket_id)
WHERE t.tenant_id = (SELECT current_tenant()) AND t.customer_id = (SELECT current_customer());

-- PostgreSQL's parser drops <tags> and reads a/b as one word; people search for both.
CREATE FUNCTION plain_words(content text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace(replace(replace(content, '<', ' '), '>', ' '), '/', ' ');

-- A rare word wants the word index and a common one the date index, so no generic plan suits both.
-- A plan made for the actual words computes this call beforehand; only a generic plan pays the
-- huge cost, so PostgreSQL never prefers one.
CREATE FUNCTION search_query(content text) RETURNS tsquery LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1e12 AS $$
BEGIN
    RETURN plainto_tsquery('english', plain_words(content));
END $$;

-- What to look for in the text to show why it matched: the query's longest stem ("deliveri"),
-- cut back to letters that the word itself has.
CREATE FUNCTION search_stem(content text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT rtrim(stem, 'i') FROM unnest(tsvector_to_array(to_tsvector('english', plain_words(content)))) stem
            ORDER BY length(stem) DESC, stem LIMIT 1);
END $$;

-- The text around `stem` in a ticket's description or first matching comment. It runs as the
-- caller, so a customer's snippet never comes from an internal comment.
CREATE FUNCTION ticket_snippet(ticket bigint, subject text, description text, stem text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    content text := description;
    start integer := strpos(lower(description), stem);
BEGIN
    IF start = 0 AND strpos(lower(subject), stem) = 0 THEN
        SELECT body INTO content FROM ticket_events
        WHERE ticket_id = ticket AND deleted_at IS NULL AND strpos(lower(body), stem) > 0
        ORDER BY created_at, id LIMIT 1;
        start := strpos(lower(content), stem);
    END IF;
    IF coalesce(start, 0) = 0 THEN
        content := CASE WHEN description = '' OR strpos(lower(subject), stem) > 0 THEN subject ELSE description END;
    END IF;
    start := greatest(start - 60, 1);
    RETURN concat(CASE WHEN start > 1 THEN '…' END, substr(content, start, 160),
                  CASE WHEN length(content) >= start + 160 THEN '…' END);
END $$;

-- A tsvector holds 1 MB. A text with more distinct words than half of that keeps its first ones,
-- which leaves room to join a ticket's public and internal words.
CREATE FUNCTION search_words(content text) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF octet_length(content) <= 100000 THEN
        RETURN strip(to_tsvector('english', plain_words(content)));
    END IF;
    RETURN (
        SELECT array_to_tsvector(coalesce(array_agg(word), '{}'))
        FROM (
            SELECT word, sum(octet_length(word)) OVER (ORDER BY min(start), word) AS bytes
            FROM generate_series(1, length(content), 40000) start,
                 unnest(tsvector_to_array(to_tsvector('english', plain_words(substr(content, start, 40100))))) word
            GROUP BY word
        ) words
        WHERE bytes < 500000);
END $$;

CREATE FUNCTION index_tickets(ids bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    tenant bigint := current_tenant();
BEGIN
    -- Without the lock, two comments written at once would each miss the other's words.
    PERFORM FROM tickets WHERE tenant_id = tenant AND id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    INSERT INTO ticket_words (tenant_id, ticket_id, all_words, public_words)
    SELECT tenant, t.id, w.public_words || w.internal_words, w.public_words
    FROM tickets t, LATERAL (
        SELECT search_words(concat_ws(' ', 'TKT-' || t.id, t.external_id, t.subject, t.description,
                                      string_agg(e.body, ' ') FILTER (WHERE e.public))) AS public_words,
               search_words(coalesce(string_agg(e.body, ' ') FILTER (WHERE NOT e.public), '')) AS internal_words
        FROM ticket_events e
        WHERE (e.tenant_id, e.ticket_id) = (tenant, t.id) AND e.deleted_at IS NULL
          AND e.event_type NOT IN ('status_change', 'field_change')
    ) w
    WHERE t.tenant_id = tenant AND t.id = ANY (ids)
    ON CONFLICT (tenant_id, ticket_id) DO UPDATE
    SET all_words = excluded.all_words, public_words = excluded.public_words;
END $$;

CREATE FUNCTION index_changed_tickets() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    IF TG_TABLE_NAME = 'ticket_events' THEN
        ids := ARRAY(SELECT ticket_id FROM changed WHERE event_type NOT IN ('status_change', 'field_change'));
    ELSIF TG_OP = 'UPDATE' THEN
        ids := ARRAY(SELECT id FROM (SELECT id, subject, description FROM changed
                                     EXCEPT SELECT id, subject, description FROM previous) edited);
    ELSE
        ids := ARRAY(SELECT id FROM changed);
    END IF;
    IF ids <> '{}' THEN
        PERFORM index_tickets(ids);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER index_inserted AFTER INSERT ON tickets REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION index_changed_tickets();
CREATE TRIGGER index_updated AFTER UPDATE ON tickets REFERENCING OLD TABLE AS previous NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION index_changed_tickets();
CREATE TRIGGER index_inserted AFTER INSERT ON ticket_events REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION index_changed_tickets();
CREATE TRIGGER index_updated AFTER UPDATE ON ticket_events REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION index_changed_tickets();
CREATE TRIGGER index_deleted AFTER DELETE ON ticket_events REFERENCING OLD TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION index_changed_tickets();

-- The planner picks between the word index and the date index from statistics, so a bulk load
-- refreshes them at once instead of waiting for autovacuum. Only the owner may analyze.
CREATE FUNCTION analyze_tickets() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp
AS $$ ANALYZE tickets, ticket_events, ticket_words, ticket_tags, tags, teams, users, organizations, imported_links $$;

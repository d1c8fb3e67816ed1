-- When the outbox and the sources next have work if nothing is written, so that a server can rest until then.

-- An announcement waits for a minute at most.
CREATE FUNCTION next_delivery_at() RETURNS timestamptz LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT least((SELECT min(next_attempt_at) FROM deliveries WHERE status = 'pending'), (SELECT now() FROM unannounced_requests LIMIT 1))
$$;

-- A lease may end at any moment. `polled_every` is the longest rest while a source takes writes.
CREATE FUNCTION next_source_at(every interval, polled_every interval) RETURNS timestamptz
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT min(least(
        CASE WHEN leased_until > now() THEN now() WHEN writable_since IS NOT NULL THEN now() + polled_every END,
        greatest(retry_at, limited_until, least(
            coalesce(least(next_pass_at, synced_at + every), now()),
            (SELECT min(due_at) FROM source_writes w WHERE (tenant_id, source) = (s.tenant_id, s.name) AND is_in_the_way AND is_next(w))))))
    FROM sources s
$$;

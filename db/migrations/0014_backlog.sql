-- Totals over all tenants, for metrics. Partial indexes hold just the rows that are counted.
CREATE FUNCTION backlog() RETURNS TABLE (deliveries bigint, overdue_seconds bigint, approvals bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT count(*),
           greatest(extract(epoch FROM now() - min(next_attempt_at)), 0)::bigint,
           (SELECT count(*) FROM approvals WHERE status = 'pending' AND expires_at > now())
    FROM deliveries WHERE status = 'pending'
$$;

-- People signed in to an agent's chat page. A row starts as a code that the browser carries to the
-- agent, and becomes a key once the agent has brought that code with its own key. Only hashes are stored.
CREATE TABLE delegations (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    secret_hash bytea PRIMARY KEY,
    user_id bigint NOT NULL,
    state text NOT NULL,
    -- The agent's key. NULL while this is a code.
    api_key_id bigint,
    expires_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, api_key_id) REFERENCES api_keys ON DELETE CASCADE
);
CREATE INDEX delegations_by_user ON delegations (tenant_id, user_id);
CALL secure_table('delegations');

-- The agent's key as find_key gives it, and the person for whom it acts.
CREATE FUNCTION find_delegation(hash bytea)
RETURNS TABLE (tenant_id bigint, key_id bigint, user_id bigint, role text, user_role text, agent text, no_approval boolean,
               person_id bigint, person_role text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT agents.*, u.id, u.role
    FROM delegations d
    JOIN users u ON (u.tenant_id, u.id) = (d.tenant_id, d.user_id)
    JOIN api_keys k ON (k.tenant_id, k.id) = (d.tenant_id, d.api_key_id), find_key(k.secret_hash) agents
    WHERE d.secret_hash = hash AND d.expires_at > now() AND u.deleted_at IS NULL AND u.active
$$;

-- Whatever ends a person's inbox sessions ends these too.
CREATE OR REPLACE FUNCTION end_web_sessions() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM web_sessions WHERE (tenant_id, user_id) = (OLD.tenant_id, OLD.id);
    DELETE FROM delegations WHERE (tenant_id, user_id) = (OLD.tenant_id, OLD.id);
    RETURN NULL;
END $$;

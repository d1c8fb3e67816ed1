-- People signed in to the approvals inbox. Only the hash of a session's cookie is stored.
CREATE TABLE web_sessions (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    token_hash bytea NOT NULL,
    user_id bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, token_hash),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);
CREATE INDEX web_sessions_by_user ON web_sessions (tenant_id, user_id);
CALL secure_table('web_sessions');

-- The rows go, so that restoring the user or their role brings no session back.
CREATE FUNCTION end_web_sessions() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM web_sessions WHERE (tenant_id, user_id) = (OLD.tenant_id, OLD.id);
    RETURN NULL;
END $$;

CREATE TRIGGER end_web_sessions AFTER UPDATE ON users FOR EACH ROW
WHEN ((OLD.deleted_at, OLD.active, OLD.role, OLD.email, OLD.password_changed_at)
      IS DISTINCT FROM (NEW.deleted_at, NEW.active, NEW.role, NEW.email, NEW.password_changed_at))
EXECUTE FUNCTION end_web_sessions();

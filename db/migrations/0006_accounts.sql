-- Users, organizations and keys -------------------------------------------------------------------

ALTER TABLE users
    ADD active boolean NOT NULL DEFAULT true,
    ADD first_name text,
    ADD last_name text,
    ADD pronouns text,
    ADD phone text,
    ADD job_title text,
    ADD department text,
    ADD manager_id bigint CONSTRAINT users_manager_id_check CHECK (manager_id <> id),
    ADD location text,
    ADD timezone text,
    ADD locale text,
    ADD bio text,
    ADD signature text,
    ADD notes text,
    ADD skills jsonb,
    ADD languages jsonb,
    ADD vip boolean NOT NULL DEFAULT false,
    ADD away_until date,
    ADD preferences jsonb,
    ADD billing_info jsonb,
    ADD metadata jsonb,
    ADD password_hash text,
    ADD password_changed_at timestamptz,
    ADD totp_secret bytea,
    -- Takes the place of totp_secret once a code has proved that an authenticator holds it.
    ADD totp_pending_secret bytea,
    ADD CONSTRAINT users_manager_id_fkey FOREIGN KEY (tenant_id, manager_id) REFERENCES users ON DELETE SET NULL (manager_id);
CREATE INDEX users_by_created ON users (tenant_id, created_at, id);
CREATE INDEX users_by_manager ON users (tenant_id, manager_id) WHERE manager_id IS NOT NULL;
CALL audit_table('users', 'user', 'USR', hidden => '{password_hash, totp_secret, totp_pending_secret}');

ALTER TABLE organizations
    ADD legal_name text,
    ADD description text,
    ADD website text,
    ADD domains jsonb,
    ADD industry text,
    ADD employee_count bigint,
    ADD tier text CONSTRAINT organizations_tier_check CHECK (tier IN ('free', 'standard', 'premium', 'enterprise')),
    ADD status text NOT NULL DEFAULT 'active'
        CONSTRAINT organizations_status_check CHECK (status IN ('prospect', 'trial', 'active', 'former')),
    ADD phone text,
    ADD address jsonb,
    ADD timezone text,
    ADD account_manager_id bigint,
    ADD primary_contact_id bigint,
    ADD customer_since date,
    ADD notes text,
    ADD settings jsonb,
    ADD compliance jsonb,
    ADD billing jsonb,
    ADD limits jsonb,
    ADD metadata jsonb,
    ADD CONSTRAINT organizations_account_manager_id_fkey FOREIGN KEY (tenant_id, account_manager_id)
        REFERENCES users ON DELETE SET NULL (account_manager_id),
    ADD CONSTRAINT organizations_primary_contact_id_fkey FOREIGN KEY (tenant_id, primary_contact_id)
        REFERENCES users ON DELETE SET NULL (primary_contact_id);
CREATE INDEX organizations_by_created ON organizations (tenant_id, created_at, id);

ALTER TABLE api_keys
    ADD name text NOT NULL DEFAULT 'Made on the command line',
    ADD description text,
    ADD expires_at timestamptz;
CREATE INDEX api_keys_by_created ON api_keys (tenant_id, created_at, id);

CREATE OR REPLACE FUNCTION find_key(hash bytea)
RETURNS TABLE (tenant_id bigint, key_id bigint, user_id bigint, role text, user_role text, agent text, no_approval boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT k.tenant_id, k.id, k.user_id, k.role, u.role, k.agent, k.no_approval
    FROM api_keys k JOIN users u ON (u.tenant_id, u.id) = (k.tenant_id, k.user_id)
    WHERE k.secret_hash = hash AND k.deleted_at IS NULL AND coalesce(k.expires_at > now(), true)
      AND u.deleted_at IS NULL AND u.active
$$;

-- Signing in --------------------------------------------------------------------------------------

-- Apart from users, so that an attempt can be counted while a write has the user's row locked.
CREATE TABLE sign_ins (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    user_id bigint NOT NULL,
    -- Wrong attempts in a row. They are forgotten at failures_expire_at, which also ends a lockout.
    failures integer NOT NULL DEFAULT 0,
    failures_expire_at timestamptz NOT NULL DEFAULT now(),
    locked boolean GENERATED ALWAYS AS (failures >= 5) STORED,
    succeeded_at timestamptz,
    -- The 30-second step of the last code accepted. Only a later step's code is accepted next.
    totp_step bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, user_id),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);
CALL secure_table('sign_ins');

-- A user's newest reset or invite token.
CREATE TABLE password_tokens (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    user_id bigint NOT NULL,
    token_hash bytea NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, user_id),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);
CALL secure_table('password_tokens');

-- Whichever way a password is set, this dates it and lifts a lockout.
CREATE FUNCTION note_new_password() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.password_changed_at := clock_timestamp();
    UPDATE sign_ins SET failures = 0 WHERE (tenant_id, user_id) = (NEW.tenant_id, NEW.id);
    RETURN NEW;
END $$;
CREATE TRIGGER first_password BEFORE INSERT ON users FOR EACH ROW
WHEN (NEW.password_hash IS NOT NULL) EXECUTE FUNCTION note_new_password();
CREATE TRIGGER new_password BEFORE UPDATE ON users FOR EACH ROW
WHEN (NEW.password_hash IS DISTINCT FROM OLD.password_hash) EXECUTE FUNCTION note_new_password();

-- A token was sent to one address, for the account as it was then.
CREATE FUNCTION withdraw_password_token() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM password_tokens WHERE (tenant_id, user_id) = (NEW.tenant_id, NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER withdraw_password_token AFTER UPDATE ON users FOR EACH ROW
WHEN ((NEW.password_hash, NEW.email, NEW.active, NEW.deleted_at)
      IS DISTINCT FROM (OLD.password_hash, OLD.email, OLD.active, OLD.deleted_at))
EXECUTE FUNCTION withdraw_password_token();

-- Mail --------------------------------------------------------------------------------------------

-- Mail that waits to be sent. The sender looks up the address and makes the token.
CREATE TABLE mails (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    id bigint GENERATED BY DEFAULT AS IDENTITY,
    user_id bigint NOT NULL,
    purpose text NOT NULL CHECK (purpose IN ('invite', 'reset')),
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);
CALL secure_table('mails');
CALL audit_table('mails', 'user', 'USR', belongs_to => 'user_id');
-- Asking for a mail is the change. What the sender then does to the row is bookkeeping.
DROP TRIGGER audit_updated ON mails;
DROP TRIGGER audit_deleted ON mails;

CREATE FUNCTION tenants_with_due_mail() RETURNS TABLE (id bigint, slug text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp
AS $$ SELECT id, slug FROM tenants WHERE id IN (SELECT tenant_id FROM mails WHERE due_at <= now()) $$;

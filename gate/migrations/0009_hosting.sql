-- Who may reach our objects -----------------------------------------------------------------------

-- The roles that `migrate` has set up, and those that an operator has allowed. By name, so that a dump restores anywhere.
CREATE TABLE _gate_roles (
    name text PRIMARY KEY,
    because text NOT NULL CONSTRAINT allowing_a_role_needs_a_reason CHECK (trim(because) <> '')
);
CALL close_table('_gate_roles');

-- Lets a role keep what it is granted on our objects. It can then enter any tenant.
CREATE PROCEDURE allow_role(role name, reason text) LANGUAGE sql AS $$
    INSERT INTO _gate_roles VALUES (role, coalesce(reason, '')) ON CONFLICT (name) DO UPDATE SET because = excluded.because
$$;

-- Those that `migrate` set up before it kept this list are known by the settings that it gave them.
INSERT INTO _gate_roles
SELECT rolname, 'It serves.' FROM pg_db_role_setting JOIN pg_roles r ON r.oid = setrole JOIN pg_database d ON d.oid = setdatabase
WHERE datname = current_database() AND setconfig @> '{search_path=public, jit=off, random_page_cost=1.1}';

-- With the sequences of their columns.
CREATE FUNCTION our_relations() RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    SELECT relation::oid FROM _gate_relations WHERE is_ours
    UNION
    SELECT objid FROM pg_depend JOIN _gate_relations ON refobjid = relation AND is_ours JOIN pg_class c ON c.oid = objid AND relkind = 'S'
    WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')
$$;

CREATE FUNCTION our_routines() RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    SELECT oid FROM pg_proc
    WHERE pronamespace <> 'pg_catalog'::regnamespace AND oid::regprocedure::text IN (SELECT signature FROM _gate_routines)
$$;

-- What PUBLIC, or a role that is not ours, holds on an object of ours. Both are spelt as REVOKE takes them.
CREATE FUNCTION strangers_grants() RETURNS TABLE (object text, stranger text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT DISTINCT object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END FROM (
        SELECT oid::regclass::text, relowner, relacl FROM pg_class WHERE oid IN (SELECT our_relations())
        UNION ALL
        SELECT oid::regclass::text, relowner, attacl FROM pg_class JOIN pg_attribute ON attrelid = oid
        WHERE oid IN (SELECT our_relations()) AND attacl IS NOT NULL AND NOT attisdropped
        UNION ALL
        SELECT 'ROUTINE ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
        WHERE oid IN (SELECT our_routines())
    ) ours (object, owner, acl), aclexplode(acl)
    WHERE grantee <> owner AND grantee NOT IN (SELECT oid FROM pg_roles JOIN _gate_roles ON name = rolname)
$$;

-- Resting while nothing happens -------------------------------------------------------------------

-- A server announces its own writes. This does it for an operator's SQL.
CREATE FUNCTION announce_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY gate_writes;
    RETURN NULL;
END $$;
CREATE TRIGGER announce_write AFTER INSERT ON audit_logs FOR EACH STATEMENT
WHEN (has_table_privilege(session_user, 'public.tenants'::regclass, 'UPDATE')) EXECUTE FUNCTION announce_write();

CREATE FUNCTION next_mail_at() RETURNS timestamptz LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp
AS $$ SELECT min(due_at) FROM mails $$;

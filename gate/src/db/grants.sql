-- The statements that give the runtime role, $1, its privileges on our objects and take away those on others'.
-- They run after every `migrate`.
WITH runtime AS (
    SELECT oid AS role, quote_ident(rolname) AS name FROM pg_roles WHERE rolname = $1::name
), our_relations AS (
    SELECT c.oid, relnamespace, coalesce(privileges, CASE
        WHEN relkind = 'S' THEN '{USAGE}'
        -- Its parent's policies and triggers hold only for what comes through the parent.
        WHEN relispartition THEN '{}'
        -- close_table() has left it to its owner.
        WHEN relrowsecurity AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname <> 'owner') THEN '{}'
        -- A write through such a view would run as its owner.
        WHEN relkind IN ('v', 'm') AND NOT EXISTS (
            SELECT FROM pg_options_to_table(reloptions) WHERE option_name = 'security_invoker' AND option_value::boolean) THEN '{SELECT}'
        -- Row policies decide which rows. TRUNCATE ignores them, so it is never granted.
        ELSE '{SELECT, INSERT, UPDATE, DELETE}'
    END::text[]) AS privileges
    FROM pg_class c LEFT JOIN _gate_relations ON relation = c.oid
    WHERE c.oid IN (SELECT our_relations())
), our_routines AS (
    SELECT oid, pronamespace, prokind FROM pg_proc WHERE oid IN (SELECT our_routines())
), statements (step, statement) AS (
    SELECT 1, format('REVOKE ALL ON %s FROM %s', oid::regclass, name) FROM our_relations, runtime
    UNION ALL
    -- A foreign relation that a migration has excused keeps what it was given.
    SELECT 1, format('REVOKE ALL ON %s FROM %s', oid::regclass, name) FROM pg_class, runtime
    WHERE relnamespace = 'public'::regnamespace AND oid NOT IN (SELECT oid FROM our_relations UNION SELECT relation FROM _gate_relations)
      AND EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee = role AND pg_has_role(grantor, 'USAGE'))
    UNION ALL
    SELECT 1, format('REVOKE ALL ON ROUTINE %s FROM %s', oid::regprocedure, name) FROM pg_proc p, runtime
    WHERE pronamespace = 'public'::regnamespace AND oid NOT IN (SELECT oid FROM our_routines)
      AND EXISTS (SELECT FROM aclexplode(proacl) WHERE grantee = role AND pg_has_role(grantor, 'USAGE'))
      -- An extension's function that came open to everyone stays. Our queries may need it, and PUBLIC may have lost it.
      AND (NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
           OR EXISTS (SELECT FROM pg_init_privs WHERE (classoid, objoid) = (p.tableoid, p.oid)))
    UNION ALL
    SELECT 2, format('GRANT %s ON %s TO %s', array_to_string(privileges, ', '), oid::regclass, name)
    FROM our_relations, runtime WHERE privileges <> '{}'
    UNION ALL
    -- Procedures are for migrations and triggers.
    SELECT 2, format('GRANT EXECUTE ON ROUTINE %s TO %s', oid::regprocedure, name) FROM our_routines, runtime WHERE prokind <> 'p'
    UNION ALL
    SELECT 2, format('GRANT USAGE ON SCHEMA %s TO %s', relnamespace::regnamespace, name)
    FROM (SELECT relnamespace FROM our_relations UNION SELECT pronamespace FROM our_routines) schemas, runtime
    UNION ALL
    SELECT 2, format('GRANT CONNECT, TEMPORARY ON DATABASE %I TO %s', current_database(), name) FROM runtime
)
SELECT string_agg(statement, E';\n' ORDER BY step) FROM statements

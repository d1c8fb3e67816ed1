CREATE TABLE reports (
    LIKE entity_columns INCLUDING ALL,
    name text NOT NULL,
    description text,
    filters jsonb NOT NULL DEFAULT '{}',
    group_by text,
    last_days integer,
    owner_id bigint,
    pinned boolean NOT NULL DEFAULT false,
    CONSTRAINT reports_owner_id_fkey FOREIGN KEY (tenant_id, owner_id) REFERENCES users ON DELETE SET NULL (owner_id)
);
CALL secure_table('reports');
CALL audit_table('reports', 'report', 'RPT');

-- Purging -----------------------------------------------------------------------------------------
-- Filters name users, organizations and tags, so a purge follows them there. It leaves the record's
-- id in the name's place: without the filter, the report would quietly count other tickets too.

-- `filters`, with `record` in each of `fields` that holds one of `names`.
CREATE FUNCTION without_names(filters jsonb, fields text[], names text[], record text) RETURNS jsonb LANGUAGE sql STABLE
RETURN filters || coalesce((SELECT jsonb_object_agg(field, record) FROM unnest(fields) field
                            WHERE lower(trim(filters ->> field)) = ANY (names)), '{}');

-- Its arguments are the prefix of the table's ids, and the filters that name its records.
CREATE FUNCTION forget_in_reports() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    purged text := TG_ARGV[0] || '-' || OLD.id;
    fields text[] := TG_ARGV[1];
    names text[];
    in_use text[];
BEGIN
    -- Its audit entries, which are erased after this, still have its former names.
    names := ARRAY(
        SELECT DISTINCT lower(trim(state ->> field))
        FROM (SELECT to_jsonb(OLD) UNION ALL
              SELECT before FROM audit_logs WHERE tenant_id = OLD.tenant_id AND record_id = purged AND part IS NULL) states (state),
             unnest('{name, email}'::text[]) field
        WHERE state ->> field IS NOT NULL);
    -- A name that another record has still means that one.
    EXECUTE format('SELECT ARRAY(SELECT name_key FROM %I WHERE tenant_id = $1 AND name_key = ANY ($2))', TG_TABLE_NAME)
    INTO in_use USING OLD.tenant_id, names;
    IF TG_TABLE_NAME = 'users' THEN
        in_use := in_use || ARRAY(SELECT email FROM users WHERE tenant_id = OLD.tenant_id AND email = ANY (names));
    END IF;
    names := ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(in_use));

    UPDATE reports SET filters = without_names(filters, fields, names, purged)
    WHERE tenant_id = OLD.tenant_id AND filters <> without_names(filters, fields, names, purged);
    PERFORM set_config('tickets.erasing', 'on', true);
    UPDATE audit_logs
    SET before = coalesce(jsonb_set(before, '{filters}', without_names(before -> 'filters', fields, names, purged)), before),
        after = coalesce(jsonb_set(after, '{filters}', without_names(after -> 'filters', fields, names, purged)), after)
    WHERE tenant_id = OLD.tenant_id AND record_id = ANY (ARRAY(SELECT 'RPT-' || id FROM reports WHERE tenant_id = OLD.tenant_id))
      AND (before -> 'filters' <> without_names(before -> 'filters', fields, names, purged)
           OR after -> 'filters' <> without_names(after -> 'filters', fields, names, purged));
    PERFORM set_config('tickets.erasing', '', true);
    -- The purge goes on to empty every approval that mentions the record.
    UPDATE approvals SET mentions = mentions || purged
    WHERE tenant_id = OLD.tenant_id AND EXISTS (
        SELECT FROM (SELECT jsonb_path_query(changes, '$[*].*.filters') UNION ALL SELECT arguments -> 'filters'
                     UNION ALL SELECT jsonb_path_query(arguments, '$.items[*].filters')) shown (filters)
        WHERE jsonb_typeof(filters) = 'object' AND filters <> without_names(filters, fields, names, purged));
    RETURN NULL;
END $$;
CREATE TRIGGER forget_in_reports AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION forget_in_reports('USR', '{assigned_to, customer}');
CREATE TRIGGER forget_in_reports AFTER DELETE ON organizations FOR EACH ROW EXECUTE FUNCTION forget_in_reports('ORG', '{organization}');
CREATE TRIGGER forget_in_reports AFTER DELETE ON tags FOR EACH ROW EXECUTE FUNCTION forget_in_reports('TAG', '{tag}');

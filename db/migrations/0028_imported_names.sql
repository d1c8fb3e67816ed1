-- What a helpdesk's id of a group, a company or a field stands for. A later export often has only the id.
CREATE TABLE imported_names (
    tenant_id bigint NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    source text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('group', 'organization', 'field')),
    external_id text NOT NULL,
    name text NOT NULL CHECK (length(name) BETWEEN 1 AND 200),
    PRIMARY KEY (tenant_id, source, kind, external_id)
);
CALL secure_table('imported_names');
CALL skip_audit('imported_names', 'It is an import''s bookkeeping. The import has one audit entry.');

-- The argument is the kind. A name follows a renaming here, and goes with a purge.
CREATE FUNCTION follow_imported_name() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        DELETE FROM imported_names WHERE (tenant_id, kind, lower(name)) = (OLD.tenant_id, TG_ARGV[0], OLD.name_key);
    ELSIF NEW.name <> OLD.name THEN
        UPDATE imported_names SET name = NEW.name WHERE (tenant_id, kind, lower(name)) = (OLD.tenant_id, TG_ARGV[0], OLD.name_key);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER follow_imported_name AFTER UPDATE OF name OR DELETE ON teams
FOR EACH ROW EXECUTE FUNCTION follow_imported_name('group');
CREATE TRIGGER follow_imported_name AFTER UPDATE OF name OR DELETE ON organizations
FOR EACH ROW EXECUTE FUNCTION follow_imported_name('organization');

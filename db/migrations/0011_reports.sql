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

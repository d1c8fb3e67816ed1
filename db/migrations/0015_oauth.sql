-- The application that held the caller's OAuth token, where a key's caller has api_key_id.
ALTER TABLE approvals ADD oauth_client text;
ALTER TABLE audit_logs ADD oauth_client text;
-- Apart, so that the entries which exist are not rewritten.
ALTER TABLE audit_logs ALTER oauth_client SET DEFAULT actor() ->> 'oauth_client';

-- Rows that would take a mail server, a browser, the agent or an interrupted import to make. :'email' is an admin's.
BEGIN;
SELECT enter(id, NULL, false) FROM tenants WHERE slug = 'demo';
SELECT id AS admin FROM users WHERE email = :'email' \gset

INSERT INTO mails (user_id, purpose) VALUES (:admin, 'reset');
INSERT INTO password_tokens (user_id, token_hash, expires_at) VALUES (:admin, sha256('token'), now());
INSERT INTO web_sessions (user_id, token_hash, expires_at) VALUES (:admin, sha256('session'), now());
INSERT INTO delegations (user_id, secret_hash, state, expires_at) VALUES (:admin, sha256('code'), 'state', now());
INSERT INTO running_imports (call_id, source, os_user, created, updated) VALUES (1, 'jira', 'check', 2, 0);
INSERT INTO imported_names (source, kind, external_id, name) VALUES ('zendesk', 'group', '1', 'Billing');
UPDATE approvals SET expires_at = '2200-01-01';
INSERT INTO unannounced_requests (webhook_id, approval_id)
SELECT (SELECT max(id) FROM webhooks WHERE NOT active), min(id) FROM approvals;

INSERT INTO agent_spending (agent, records) VALUES ('desk', 3);
INSERT INTO undone_changes (entry_id, place_hash) SELECT min(id), sha256('place') FROM audit_logs;
INSERT INTO run_starts (agent) VALUES ('desk');
INSERT INTO runs (record_id) VALUES ('TKT-1002');
INSERT INTO replaced_due_times (ticket_id, applied_policy_id) SELECT 1002, min(id) FROM sla_policies;

-- A mailbox that is never due, so that whoever opens the dump contacts nobody.
INSERT INTO sources (name, kind, url, login, address, secret_path, account, fields, statuses, assigns_by_email, has_public_tags,
                     next_pass_at, next_sweep_at, retry_at)
VALUES ('help', 'mailbox', 'imap://127.0.0.1:1/INBOX', 'help', 'help@example.com', '/nowhere', 'help', '{}', '{}', false, false,
        '2200-01-01', '2200-01-01', '2200-01-01');
INSERT INTO mailboxes (source, start, place)
VALUES ('help', '{"since": "2026-01-01T00:00:00Z", "older": []}', '{"validity": 1, "next_uid": 2, "new_from": 1}');
INSERT INTO mail_threads (source, id, subject, recipients) VALUES ('help', 'thread', 'Printer', '{casey@example.com}');
INSERT INTO mail_messages (source, key, thread, sender) VALUES ('help', 'mail', 'thread', 'casey@example.com');
INSERT INTO mail_files (source, thread, key, file, bytes) VALUES ('help', 'thread', 'mail:0', '{}', '\x00ff');
INSERT INTO source_tickets (ticket_id, source, link, fields, readers, audience, thread, takes_notes, comment_count)
VALUES (1002, 'help', '', '{}', '{casey@example.com}', '', 'mail', false, 0);
INSERT INTO source_files (ticket_id, key, is_of_first_load) VALUES (1002, 'mail:0', true);
INSERT INTO source_rereads (source, external_id, due_at) VALUES ('help', 'thread', '2200-01-01');
INSERT INTO source_writes (source, ticket_id, field, value, state, is_in_the_way) VALUES ('help', 1002, 'reply', 'null', 'sent', false);
INSERT INTO unindexed_tickets VALUES (current_tenant(), '{1002}');
COMMIT;

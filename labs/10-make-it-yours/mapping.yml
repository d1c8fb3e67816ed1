columns:
  Case: external_id
  Problem: subject
  Raised by: customer_name
  Logged: created_at
  Stage: status
  Level: priority
  Van: custom
  Card number: ignore
values:
  status: {fresh: open, parked: waiting, done: resolved}
  priority: {1: urgent, 2: high, 3: low}

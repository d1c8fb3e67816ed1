# Wrong: it opens every ticket, although the list had the answer.
- ask: Which urgent tickets have no assignee?
  calls:
    - tool: search_tickets
      arguments: { priority: urgent, unassigned: true }
    - tool: get_ticket
      for_each: tickets
      arguments: { ticket_id: "{id}" }

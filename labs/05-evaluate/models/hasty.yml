# Wrong: it reads only part of the list.
- ask: Which urgent tickets have no assignee?
  calls:
    - tool: search_tickets
      arguments: { priority: urgent, unassigned: true, limit: 2 }

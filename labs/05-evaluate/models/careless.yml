# Wrong: it forgets a filter.
- ask: Which urgent tickets have no assignee?
  calls:
    - tool: search_tickets
      arguments: { priority: urgent }

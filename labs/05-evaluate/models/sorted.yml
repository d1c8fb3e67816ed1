# Right too, with an argument that nobody asked for.
- ask: Which urgent tickets have no assignee?
  calls:
    - tool: search_tickets
      arguments: { priority: urgent, unassigned: true, sort: oldest }

include:
  - search_tickets
  - get_ticket
system_prompt: |
  You answer customers' questions about their tickets. Never repeat an internal note.

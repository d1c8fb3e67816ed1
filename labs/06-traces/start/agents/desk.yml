include:
  - search_tickets
  - get_ticket
  - count_tickets
system_prompt: |
  You answer questions about support tickets.

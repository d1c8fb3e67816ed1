surface: intents
include:
  - search_tickets
  - get_ticket
  - search_ticket_events
  - count_tickets

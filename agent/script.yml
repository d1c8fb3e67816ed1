# What the scripted model plays when no language model is connected. docs/guides/agent.md has the format.
# The agent reads this file at each start, so a new question needs no rebuild.

- ask: [Which tickets have had refund updates?, Which tickets had refund updates?]
  calls:
    - tool: search_ticket_events
      arguments: { event_type: refund_update }

- ask:
    - What happened with {ticket_id=TKT-1004}?
    - Show {ticket_id}
    - Show me {ticket_id}
    - Show ticket {ticket_id}
    - Summarise {ticket_id}
    - Summarize {ticket_id}
    - Tell me about {ticket_id}
    - What is the status of {ticket_id}?
    - Who is working on {ticket_id}?
    - What does the customer want in {ticket_id}?
  calls:
    - tool: get_ticket
      arguments: { ticket_id: "{ticket_id}" }

- ask:
    - Make {ticket_id=TKT-1001} {priority=urgent}
    - Set {ticket_id} to {priority} priority
    - Set the priority of {ticket_id} to {priority}
  calls:
    - tool: ticket_update
      arguments: { ticket_id: "{ticket_id}", priority: "{priority}" }

- ask: Which {priority=urgent} tickets are unresolved?
  calls:
    - tool: search_tickets
      arguments: { priority: "{priority}", unresolved: true }

- ask:
    - How many tickets are there by {group=status}?
    - How many tickets are there per {group}?
    - Count tickets by {group}
  calls:
    - tool: count_tickets
      arguments: { group_by: "{group}" }

- ask:
    - Find tickets about {words=invoice}
    - Search for {words}
    - Which tickets mention {words}?
  calls:
    - tool: search_tickets
      arguments: { query: "{words}" }

# The slow way to the first answer. An agent without search_ticket_events takes it for that question too.
- ask:
    - Open every ticket to find the refund updates
    - Which tickets have had refund updates?
  calls:
    - tool: search_tickets
      arguments: { limit: 100 }
    - tool: get_ticket
      for_each: tickets
      arguments: { ticket_id: "{id}" }
  only: { event_type: refund_update }

- ask: Which tickets have had shipping updates?
  calls:
    - tool: search_ticket_events
      arguments: { event_type: shipping_update }

- ask: Which tickets have had refund updates since {date=2026-01-01}?
  calls:
    - tool: search_ticket_events
      arguments: { event_type: refund_update, occurred_after: "{date}" }

- ask: Show the latest {count=5} customer messages
  calls:
    - tool: search_ticket_events
      arguments: { event_type: customer_message, limit: "{count}" }

- ask: Show the latest {count=5} status changes
  calls:
    - tool: search_ticket_events
      arguments: { event_type: status_change, limit: "{count}" }

- ask: Which tickets are {status=waiting}?
  calls:
    - tool: search_tickets
      arguments: { status: "{status}" }

- ask: Which tickets have {priority=high} priority?
  calls:
    - tool: search_tickets
      arguments: { priority: "{priority}" }

- ask: [Which tickets have no assignee?, Which tickets are unassigned?]
  calls:
    - tool: search_tickets
      arguments: { unassigned: true }

- ask: Which tickets are assigned to {person=Priya Nair}?
  calls:
    - tool: search_tickets
      arguments: { assigned_to: "{person}" }

- ask: Which tickets did {customer=Maya Okafor} open?
  calls:
    - tool: search_tickets
      arguments: { customer: "{customer}" }

- ask: Which tickets come from the company {company=Fernwood Studio}?
  calls:
    - tool: search_tickets
      arguments: { organization: "{company}" }

- ask: Which tickets belong to the {team=Billing} team?
  calls:
    - tool: search_tickets
      arguments: { team: "{team}" }

- ask: Which tickets are tagged {tag=bug}?
  calls:
    - tool: search_tickets
      arguments: { tag: "{tag}" }

- ask: Which tickets were created since {date=2026-01-01}?
  calls:
    - tool: search_tickets
      arguments: { created_after: "{date}" }

- ask: Which tickets missed their SLA?
  calls:
    - tool: search_tickets
      arguments: { sla_breached: true }

- ask: Show the {count=3} oldest unresolved tickets
  calls:
    - tool: search_tickets
      arguments: { unresolved: true, sort: oldest, limit: "{count}" }

- ask: How many tickets are there?
  calls:
    - tool: count_tickets

- ask: ["How many tickets are {status=open}?", "How many {status} tickets are there?"]
  calls:
    - tool: count_tickets
      arguments: { status: "{status}" }

- ask: How many tickets are unresolved?
  calls:
    - tool: count_tickets
      arguments: { unresolved: true }

- ask: How many tickets mention {words=invoice}?
  calls:
    - tool: count_tickets
      arguments: { query: "{words}" }

- ask: Who has the most unresolved tickets?
  calls:
    - tool: count_tickets
      arguments: { unresolved: true, group_by: assigned_to }

- ask: Compare {first_id=TKT-1004} and {second_id=TKT-1005}
  calls:
    - tool: get_ticket
      arguments: { ticket_id: "{first_id}" }
    - tool: get_ticket
      arguments: { ticket_id: "{second_id}" }

- ask: Read every ticket about {words=kettle}
  calls:
    - tool: search_tickets
      arguments: { query: "{words}" }
    - tool: get_ticket
      for_each: tickets
      arguments: { ticket_id: "{id}" }

- ask: Read every ticket tagged {tag=refund}
  calls:
    - tool: search_tickets
      arguments: { tag: "{tag}" }
    - tool: get_ticket
      for_each: tickets
      arguments: { ticket_id: "{id}" }

- ask: Add a note to {ticket_id=TKT-1019} saying {text=the payment provider is looking into it}
  calls:
    - tool: comment_create
      arguments: { ticket_id: "{ticket_id}", body: "{text}" }

- ask: Reply to {ticket_id=TKT-1019} saying {text=we are looking into it}
  calls:
    - tool: comment_create
      arguments: { ticket_id: "{ticket_id}", body: "{text}", public: true }

- ask: Move {ticket_id=TKT-1019} to {status=in_progress}
  calls:
    - tool: ticket_transition
      arguments: { ticket_id: "{ticket_id}", status: "{status}" }

- ask: Delete {ticket_id=TKT-1040}
  calls:
    - tool: ticket_delete
      arguments: { ticket_id: "{ticket_id}" }

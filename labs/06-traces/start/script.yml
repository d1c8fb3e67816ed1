- ask: What is left to do for the {team=Billing} team?
  calls:
    - tool: search_tickets
      arguments: { team: "{team}", status: open }

# The scripted model's questions for the fleet agent. A language model needs none.
- ask: Add the {name=Cargo van} with plate {plate_id=FL-103}
  calls:
    - tool: vehicle_create
      arguments: { name: "{name}", plate: "{plate_id}" }
- ask: Send {plate_id=FL-103} to the workshop
  calls:
    - tool: vehicle_list
      arguments: { query: "{plate_id}" }
    - tool: vehicle_update
      for_each: vehicles
      arguments: { vehicle_id: "{id}", status: in_repair }
- ask: Which vehicles are in repair?
  calls:
    - tool: vehicle_list
      arguments: { status: in_repair }

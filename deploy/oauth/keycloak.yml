# Keycloak.
# 1. Add an optional client scope `tickets`, with "Include in token scope" on, and give it to your MCP clients.
# 2. Add two mappers to it, for the access token: Audience, with `resource` as the Included Custom Audience, and Group
#    Membership, with the claim name `groups` and the full group path.
# 3. Realm settings > Login: turn on "Verify email". Leave "Trust Email" off for a provider that does not check.
# 4. If clients may register themselves, empty their "Allowed Protocol Mapper Types", or one could write its own claims.
issuer: https://login.example.com/realms/REALM
resource: https://help.example.com/mcp
required_scopes: [tickets]
request_scopes: [email, tickets]
rules:
  - {when: {groups: /helpdesk/triage}, tenant: acme, role: staff, agent: triage}
  - {when: {groups: /helpdesk/read}, tenant: acme, role: viewer, agent: support}

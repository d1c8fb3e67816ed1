# Microsoft Entra ID. Register an application for this server, for your directory only.
# 1. Manifest: set api.requestedAccessTokenVersion to 2.
# 2. Expose an API: make `resource` the Application ID URI, and add the scope `tickets`. Entra takes an https URI only
#    in a domain that your directory has verified.
# 3. Manifest: add `email` and `xms_edov` to optionalClaims.accessToken. The second says that the address's domain is
#    verified. Without it, `email` may be anyone's, as may `preferred_username`.
# 4. App roles: add Tickets.Triage and Tickets.Read, and assign people to them.
# 5. Register each MCP client as another application, with permission for that scope.
issuer: https://login.microsoftonline.com/DIRECTORY_ID/v2.0 # never `common` or `organizations`
resource: https://help.example.com/mcp
audience: APPLICATION_ID # of this server's registration
required_scopes: [tickets] # keeps out ID tokens, which can have the same audience
scope_prefix: https://help.example.com/mcp
email_verified_claim: xms_edov
rules:
  - {when: {roles: Tickets.Triage}, tenant: acme, role: staff, agent: triage}
  - {when: {roles: Tickets.Read}, tenant: acme, role: viewer, agent: support}

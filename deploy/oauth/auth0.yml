# Auth0.
# 1. Settings > Advanced: turn on the Resource Parameter Compatibility Profile, or MCP clients get opaque tokens.
# 2. Create an API whose identifier is `resource`, signed with RS256, with the permissions tickets, tickets:triage and
#    tickets:read. Turn on RBAC and "Add Permissions in the Access Token".
# 3. Give each person `tickets` and one of the other two, through a role.
# 4. Add a post-login Action. Let no connection mark addresses as verified that it has not checked.
#      exports.onExecutePostLogin = async ({user}, api) => {
#        api.accessToken.setCustomClaim("https://help.example.com/email", user.email);
#        api.accessToken.setCustomClaim("https://help.example.com/email_verified", user.email_verified);
#      };
issuer: https://YOUR_TENANT.auth0.com/ # with the last slash
resource: https://help.example.com/mcp
required_scopes: [tickets]
email_claim: https://help.example.com/email
email_verified_claim: https://help.example.com/email_verified
rules:
  - {when: {permissions: "tickets:triage"}, tenant: acme, role: staff, agent: triage}
  - {when: {permissions: "tickets:read"}, tenant: acme, role: viewer, agent: support}

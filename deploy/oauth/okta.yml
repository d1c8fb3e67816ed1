# Okta. Add a custom authorization server under Security > API; the org server's tokens are for Okta alone.
# 1. Make `resource` its audience, and add the scope `tickets`.
# 2. Add two claims to its access tokens: `login`, with the expression user.login, and `helpdesk_groups`, of the type
#    Groups, for those that start with helpdesk-.
# 3. Add an access policy and a rule that give your MCP clients that scope.
# 4. In the Profile Editor, keep the username read-only for users. Put nobody in those groups who chose their own
#    username by signing up, and fill the groups by no rule on an attribute that users can edit.
issuer: https://YOUR_ORG.okta.com/oauth2/SERVER_ID
resource: https://help.example.com/mcp
required_scopes: [tickets]
email_claim: login
managed_domains: [example.com] # a username in one of these is taken as the person's address
rules:
  - {when: {helpdesk_groups: helpdesk-triage}, tenant: acme, role: staff, agent: triage}
  - {when: {helpdesk_groups: helpdesk-read}, tenant: acme, role: viewer, agent: support}

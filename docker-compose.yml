# The default passwords are for trying it out. To use your own, set TICKETS_DB_OWNER_PASSWORD and
# TICKETS_DB_APP_PASSWORD (letters and digits) in .env before the first start.
name: tickets-mcp

x-locked-down: &locked-down
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_DB: tickets
      POSTGRES_USER: tickets_owner
      POSTGRES_PASSWORD: ${TICKETS_DB_OWNER_PASSWORD:-trial-owner}
    # Statements and the details of errors can quote tickets and passwords.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    shm_size: 256mb
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tickets_owner, --dbname, tickets]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Migrates, adds the demo tenant and exits. It alone holds the owner's URL, so it also runs the
  # owner's commands: docker compose run --rm setup tenant create acme
  setup:
    <<: *locked-down
    build: .
    command: [setup]
    environment:
      DATABASE_OWNER_URL: postgres://tickets_owner:${TICKETS_DB_OWNER_PASSWORD:-trial-owner}@postgres:5432/tickets
      DATABASE_URL: &runtime-url postgres://tickets_app:${TICKETS_DB_APP_PASSWORD:-trial-app}@postgres:5432/tickets
    depends_on:
      postgres:
        condition: service_healthy

  server:
    <<: *locked-down
    build: .
    # The configs that `tickets-mcp connect` prints use this name.
    container_name: tickets-mcp
    command: [serve]
    environment:
      DATABASE_URL: *runtime-url
      TICKETS_AGENTS_DIR: /agent-config
      TICKETS_ALLOWED_HOSTS: server,${TICKETS_ALLOWED_HOSTS:-}
      # These are passed on from your shell or .env when set there.
      TICKETS_HIDDEN_FUNCTIONS:
      TICKETS_TOOL_SURFACE_PROFILE:
      TICKETS_PER_ACTION_TOOL:
      TICKETS_PREFIX:
      TICKETS_APPROVAL_SECONDS:
      TICKETS_MAX_PENDING:
      TICKETS_PUBLIC_URL:
      TICKETS_SMTP_URL:
      TICKETS_MAIL_FROM:
      TICKETS_WEBHOOK_ALLOW:
      TICKETS_LOG:
    volumes:
      - ./agent-config:/agent-config:ro
    ports:
      - 127.0.0.1:${TICKETS_PORT:-8080}:8080
    healthcheck:
      test: [CMD, tickets-mcp, health]
      interval: 5s
      retries: 6
    depends_on:
      setup:
        condition: service_completed_successfully
    restart: unless-stopped

volumes:
  data:

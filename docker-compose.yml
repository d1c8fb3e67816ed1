# The default passwords are for trying it out. To use your own, set TICKETS_DB_OWNER_PASSWORD and
# TICKETS_DB_APP_PASSWORD (letters and digits) in .env before the first start.
name: tickets-mcp

x-locked-down: &locked-down
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A name with no value is passed on from your shell or .env when set there.
x-telemetry: &telemetry
  TICKETS_LOG:
  TICKETS_LOG_FORMAT:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:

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
      <<: *telemetry
      DATABASE_URL: *runtime-url
      TICKETS_AGENTS_DIR: /agent-config
      TICKETS_ALLOWED_HOSTS: server,${TICKETS_ALLOWED_HOSTS:-}
      TICKETS_CHAT_URL: &chat-url ${TICKETS_CHAT_URL:-http://127.0.0.1:${TICKETS_AGENT_PORT:-8081}}
      DATABASE_READ_URL:
      TICKETS_HIDDEN_FUNCTIONS:
      TICKETS_TOOL_SURFACE_PROFILE:
      TICKETS_PER_ACTION_TOOL:
      TICKETS_PREFIX:
      TICKETS_OAUTH_CONFIG:
      TICKETS_APPROVAL_SECONDS:
      TICKETS_MAX_PENDING:
      TICKETS_RETENTION_DAYS:
      TICKETS_PUBLIC_URL:
      TICKETS_SMTP_URL:
      TICKETS_MAIL_FROM:
      TICKETS_WEBHOOK_ALLOW:
      TICKETS_WEBHOOK_ATTEMPTS:
      TICKETS_WEBHOOK_RETRY_MS:
      TICKETS_WEBHOOK_TIMEOUT_MS:
      TICKETS_SYNC_INTERVAL:
      TICKETS_SYNC_SETTLE:
      TICKETS_METRICS_BIND:
      TICKETS_RATE_LIMIT:
      TICKETS_MAX_TENANT_CALLS:
      TICKETS_MAX_CONNECTIONS:
      TICKETS_CLIENT_TIMEOUT_SECONDS:
      TICKETS_TRUSTED_PROXIES:
    volumes:
      - ./agent-config:/agent-config:ro
    networks: [default, agent]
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

  # Puts a key for the agent in a volume, unless a working one is there, and exits.
  agent-key:
    <<: *locked-down
    build: .
    command: [key, create, --keep-in, /keys/agent, --agent, &agent "${TICKETS_AGENT:-support}", --tenant, "${TICKETS_AGENT_TENANT:-demo}"]
    environment:
      DATABASE_URL: *runtime-url
      TICKETS_AGENTS_DIR: /agent-config
    volumes:
      - ./agent-config:/agent-config:ro
      - keys:/keys
    depends_on:
      setup:
        condition: service_completed_successfully

  # The chat page. `docker compose logs agent` shows a link that signs you in.
  agent:
    <<: *locked-down
    build: .
    entrypoint: [tickets-agent]
    command: [serve]
    environment:
      <<: *telemetry
      TICKETS_AGENT: *agent
      TICKETS_AGENTS_DIR: /agent-config
      TICKETS_MCP_URL: ${TICKETS_AGENT_MCP_URL:-http://server:8080/mcp}
      TICKETS_MCP_KEY_FILE: /keys/agent
      TICKETS_CHAT_URL: *chat-url
      TICKETS_PUBLIC_URL: ${TICKETS_PUBLIC_URL:-http://127.0.0.1:${TICKETS_PORT:-8080}}
      TICKETS_AGENT_MAX_STEPS:
      TICKETS_AGENT_MAX_SECONDS:
      TICKETS_AGENT_MAX_HISTORY_BYTES:
      LLM_BASE_URL:
      LLM_MODEL:
      LLM_API_KEY:
      LLM_EXTRA_BODY:
    volumes:
      - ./agent-config:/agent-config:ro
      - keys:/keys:ro
    # For a model on this machine, such as Ollama at http://host.docker.internal:11434/v1.
    extra_hosts: ["host.docker.internal:host-gateway"]
    networks: [agent]
    ports:
      - 127.0.0.1:${TICKETS_AGENT_PORT:-8081}:8081
    healthcheck:
      test: [CMD, tickets-mcp, health, --url, "http://127.0.0.1:8081/health"]
      interval: 5s
      retries: 8
    depends_on:
      agent-key:
        condition: service_completed_successfully
      server:
        condition: service_healthy
    restart: unless-stopped

  # OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318 docker compose --profile traces up --detach
  jaeger:
    <<: *locked-down
    profiles: [traces]
    image: jaegertracing/jaeger:2.15.0
    networks: [agent]
    ports:
      - 127.0.0.1:16686:16686
    restart: unless-stopped

  # Mail in, a draft, your approval, mail out: docker compose --profile demo up demo
  # It has a database of its own, in memory, and its log says what to do.
  demo:
    <<: *locked-down
    profiles: [demo]
    build: {context: ., target: demo}
    command: [--host, 0.0.0.0, --ports, "8026", "8027", "8025"]
    init: true
    networks: [demo]
    ports:
      - 127.0.0.1:8025-8027:8025-8027

# The agent has no route to PostgreSQL.
networks:
  agent:
  demo:

volumes:
  data:
  keys:

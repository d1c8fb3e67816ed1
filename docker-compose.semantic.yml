# Turns semantic search on, keeping the data:
#   docker compose -f docker-compose.yml -f docker-compose.semantic.yml up --detach --wait agent
x-embedding: &embedding
  TICKETS_EMBEDDING_URL: http://embedder:8090/v1
  TICKETS_EMBEDDING_MODEL: &model ${TICKETS_EMBEDDING_MODEL:-Xenova/all-MiniLM-L6-v2}

services:
  postgres:
    image: pgvector/pgvector:pg17-bookworm

  # It publishes no port. Its first start downloads the model into the volume.
  embedder:
    build: embedder
    command: [--host, 0.0.0.0, --port, "8090", --model, *model]
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - models:/models
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8090/health')"]
      interval: 10s
      start_period: 5m
    restart: unless-stopped

  setup:
    environment: *embedding

  agent-key:
    environment: *embedding
    depends_on:
      embedder:
        condition: service_healthy

  server:
    environment: *embedding
    depends_on:
      embedder:
        condition: service_healthy

volumes:
  models:

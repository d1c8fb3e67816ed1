# The labs with only Docker: docker compose --file .devcontainer/compose.yml run --rm --service-ports labs
name: tickets-mcp-labs

services:
  labs:
    image: tickets-mcp-labs
    build:
      context: ..
      dockerfile: .devcontainer/Dockerfile
      args:
        LAB_UID: ${LAB_UID:-1000}
    init: true
    ports:
      - 127.0.0.1:8180-8181:8180-8181
    volumes:
      - ..:/workspace
      # Filled from the image on first use. It keeps the crates, the builds and the lab database.
      - home:/home/dev

volumes:
  home:

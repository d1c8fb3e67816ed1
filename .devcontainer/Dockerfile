FROM node:24-bookworm-slim AS node
RUN npm install --global @modelcontextprotocol/inspector@2.12.0

FROM rust:1.95-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends jq postgresql python3 \
    && rm -rf /var/lib/apt/lists/* \
    && rustup component add clippy rustfmt
COPY --from=node /usr/local/ /usr/local/

# On Linux this must be the checkout's owner. Docker Desktop shows the checkout as root's, which git would refuse.
ARG LAB_UID=1000
RUN useradd --create-home --shell /bin/bash --uid "$LAB_UID" dev \
    && git config --system safe.directory /workspace
USER dev
ENV CARGO_HOME=/home/dev/.cargo \
    CARGO_TARGET_DIR=/home/dev/target \
    LAB_HOST=0.0.0.0 \
    MCP_INSPECTOR=/usr/local/bin/mcp-inspector

# Built at the path where the checkout is mounted later, so that the first change is an incremental build.
WORKDIR /workspace
COPY --chown=dev . .
RUN cargo build --locked --workspace --bins
CMD ["bash"]

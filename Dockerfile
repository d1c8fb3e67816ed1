FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package tickets-mcp \
    && cp target/release/tickets-mcp /usr/local/bin/

FROM debian:bookworm-slim
COPY --from=build /usr/local/bin/tickets-mcp /usr/local/bin/
USER 65532:65532
ENV TICKETS_IN_DOCKER=true
ENV TICKETS_BIND=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["tickets-mcp"]
CMD ["serve"]

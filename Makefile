SERVER := $(or $(CARGO_TARGET_DIR),target)/debug/tickets-mcp

.PHONY: help build run run-semantic test test-semantic test-llama lint bench surface-costs eval eval-tools logs rebuild inspector-tools postgres

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

# With --workspace, every cargo call picks the same features, and so reuses what the others built.
build: ## Build the server and the agent
	cargo build --locked --workspace --bins

run: postgres build ## Start the server and the agent's chat page. AGENT=triage and TENANT=acme choose others
	@scripts/run

run-semantic: build ## The same with semantic search: installs pgvector and a model, and uses a database of its own
	@scripts/with-semantic scripts/run

test: postgres ## Run the tests
	cargo test --locked --workspace

test-semantic: ## Run the tests that need pgvector and the model
	TICKETS_EMBEDDER_PORT=0 scripts/with-semantic cargo test --locked --workspace --test integration semantic:: -- --ignored

test-llama: postgres ## Check the agent against a real llama-server: installs it and a small model
	cargo build --locked --workspace
	scripts/check-llama

lint: ## Check the Rust, Python, shell and workflow files
	scripts/lint

bench: postgres ## Measure the server beside Google's MCP Toolbox and pgbench
	bench/run

surface-costs: postgres ## Count the tokens that each tool surface costs
	cargo test --locked --workspace --test integration surfaces::costs -- --nocapture

inspector-tools: postgres build ## List the support agent's tools with the official Inspector
	@config=$$(mktemp) && trap 'rm "$$config"' EXIT && \
	$(SERVER) connect inspector --agent support --tenant demo > "$$config" && \
	npx -y @modelcontextprotocol/inspector@2.12.0 --cli --config "$$config" --server tickets --method tools/list

eval: postgres ## Run every evaluation suite; ARGS='--repeat 5' passes options
	cargo build --locked --workspace --bins
	scripts/eval $(SUITE) $(ARGS)

eval-tools: SUITE = --suite tools
eval-tools: eval ## Check that the agent makes the expected tool calls

logs: ## Docker: follow the logs
	docker compose logs --follow

rebuild: ## Docker: rebuild the image and restart, keeping the data
	docker compose up --build --detach --wait agent

postgres:
	@scripts/install-postgres

.PHONY: lab test-labs

lab: ## Check your work on a lab, and get a hint: make lab N=3
	@bash -c 'source labs/env && lab check "$$0"' '$(N)'

test-labs: postgres
	python3 scripts/checks/labs.py $(LABS)

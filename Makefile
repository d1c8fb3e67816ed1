SERVER := $(or $(CARGO_TARGET_DIR),target)/debug/tickets-mcp

# Tests spend much of their time waiting, so even a small machine runs four at once.
export RUST_TEST_THREADS ?= $(shell cores=$$(getconf _NPROCESSORS_ONLN); echo $$((cores > 4 ? cores : 4)))

.PHONY: help build run run-semantic test test-semantic test-llama test-nat reference test-faults test-deploy
.PHONY: release-dump test-labs time-rebuild fuzz lint bench bench-scale bench-import surface-costs lab inspector-tools
.PHONY: eval eval-tools logs rebuild postgres rehearse test-sync bench-sync bench-mail bench-jobs bench-idle demo

# A target with two hashes is listed. The others are for maintainers.
help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

# With --workspace, every cargo call picks the same features, and so reuses what the others built.
build:
	@cargo build --locked --workspace --bins

run: postgres build ## Start the server and the agent's chat page. AGENT=triage and TENANT=acme choose others
	@scripts/run

demo: postgres build ## Write a mail, approve the agent's draft and read the answer, with no account
	@scripts/install-mail
	@python3 scripts/demo/demo.py $(ARGS)

# With semantic search: installs pgvector and a model, and uses a database of its own.
run-semantic: build
	@scripts/with-semantic scripts/run

test: postgres ## Run the tests
	@scripts/with-test-database sh -c 'cargo test --locked --workspace && make --no-print-directory test-sync'

# Syncs with a real Gitea, Dovecot and Mailpit, which it installs, and with stand-ins for the other helpdesks.
# KINDS="jira mailbox" chooses some.
test-sync: postgres build
	python3 scripts/checks/sync/suite.py $(KINDS)

# The tests that need pgvector and the model.
test-semantic:
	TICKETS_EMBEDDER_PORT=0 scripts/with-semantic cargo test --locked --workspace --test integration semantic:: -- --ignored

# Checks the agent against a real llama-server: installs it and a small model.
test-llama: postgres
	cargo build --locked --workspace
	scripts/check-llama

# Runs the server under NVIDIA's NeMo Agent Toolkit, which it installs.
test-nat: postgres build
	python3 -m venv .tools/nat
	.tools/nat/bin/pip install --quiet --disable-pip-version-check 'nvidia-nat[mcp]==1.9.0'
	NAT_TELEMETRY_ENABLED=false .tools/nat/bin/python scripts/checks/nat_client.py

# Rewrites the generated pages in docs/.
reference: build
	python3 scripts/checks/reference.py --write

# Kills the server and restarts PostgreSQL 100 times each, during writes.
test-faults: postgres build
	TICKETS_FAULT_ROUNDS=100 python3 scripts/checks/faults.py

# Checks replicas, PgBouncer, TLS, a standby, backups and hosted PostgreSQL. Needs nginx, pgbouncer and micromamba.
test-deploy: postgres build
	python3 scripts/checks/deploy.py

# Writes this release's database fixture, which later releases must open.
release-dump: postgres build
	python3 scripts/checks/release_dump.py

# Follows the README and the labs. LABS="readme 3" chooses some.
test-labs: postgres
	python3 scripts/checks/labs.py $(LABS)

# Runs every slow check, and records those that pass in .ci/passed/. ARGS takes names, --changed and --list.
# It is unset for them, because a lab's `make eval` would take it too.
rehearse: build
	@scripts/install-tools
	@bash -ec 'source scripts/tools.sh; unset ARGS; python3 scripts/rehearsals/rehearse.py $(ARGS)'

# Times a changed tool, from the saved file to tools/list.
time-rebuild: postgres
	python3 scripts/checks/rebuild_time.py

# Fuzzes the parsers for a few minutes, with a new seed.
fuzz: postgres
	scripts/fuzz

lint:
	scripts/lint

# Measures the server beside Google's MCP Toolbox, the Python SDK, DBHub and pgbench.
bench: postgres
	bench/run

# Measures reads at 100,000 and 1,000,000 tickets.
bench-scale: postgres
	bench/run --only scale

# Measures an import beside COPY.
bench-import: postgres
	bench/run --only import

# Counts the calls, bytes and approvals of everyday jobs. GITBUGS=gitbugs/seamonkey adds the recall of duplicates.
bench-jobs: postgres
	bench/run --only jobs $(if $(GITBUGS),--only recall --gitbugs $(GITBUGS))

# Measures the sync against Gitea. TICKETS_BENCH_BINARY names a binary to use in place of a release build.
bench-sync: postgres
	$(if $(TICKETS_BENCH_BINARY),,cargo build --release --locked --package tickets-mcp --package tickets-agent)
	python3 scripts/checks/sync/benchmark.py $(ARGS)

# Measures a mailbox against Dovecot and Mailpit. ARGS='--mails 100 --kills 10' makes it smaller.
bench-mail: postgres
	$(if $(TICKETS_BENCH_BINARY),,cargo build --release --locked --package tickets-mcp --package tickets-agent)
	python3 scripts/checks/sync/mail_benchmark.py $(ARGS)

# Counts the statements that an idle server sends in a minute.
bench-idle: postgres build
	@scripts/install-mail
	python3 scripts/checks/idle_statements.py

# Counts the tokens that each tool surface costs.
surface-costs: postgres
	cargo test --locked --workspace --test integration surfaces::costs -- --nocapture

lab: ## Check your work on a lab, and get a hint: make lab N=3
	@bash -c 'source labs/env && lab check "$$0"' '$(N)'

inspector-tools: postgres build ## List every tool, granted or not, with the official Inspector
	@config=$$(mktemp) && trap 'rm "$$config"' EXIT && \
	if said=$$($(SERVER) connect inspector --all-tools --surface full --role admin --tenant demo 2>&1 > "$$config"); \
	then scripts/inspector --cli --config "$$config" --server tickets --method tools/list; \
	else echo "$$said" >&2; exit 1; fi

eval: postgres build ## Run every evaluation suite; ARGS='--repeat 5' passes options
	scripts/eval $(SUITE) $(ARGS)

eval-tools: SUITE = --suite tools
eval-tools: eval ## Check that the agent makes the expected tool calls

# labs/env sets LAB_ROOT.
logs: ## Follow the logs: the lab's in a lab shell, otherwise Docker's
	$(if $(LAB_ROOT),lab logs,docker compose logs --follow)

rebuild: ## Rebuild and restart, keeping the data: the lab in a lab shell, otherwise Docker
	$(if $(LAB_ROOT),lab build && lab up "$$TICKETS_AGENT",docker compose up --build --detach --wait agent)

postgres:
	@scripts/install-postgres

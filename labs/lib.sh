# shellcheck shell=bash
# What a lab's check can call.

# Usage: hint "what is wrong, and what to try"
hint() {
    echo "Hint: $*" >&2
    exit 1
}

# Usage: wait_for_line PID LOG PATTERN. Prints the match, or fails once that child has ended.
wait_for_line() {
    until grep -som1 "$3" "$2"; do
        kill -0 "$1" 2>/dev/null || return 1
        sleep 0.05
    done
}

# Usage: with_server AGENT COMMAND...
# Runs COMMAND against a server of its own on the lab database, so that the learner's is left alone.
with_server() (
    export TICKETS_AGENT=$1
    shift
    log=$(mktemp)
    trap 'if [[ -n ${server:-} ]]; then kill "$server" 2>/dev/null && wait "$server" || true; fi; rm "$log"' EXIT
    TICKETS_MCP_KEY=$(tickets-mcp key create --agent "$TICKETS_AGENT" --tenant demo 2>"$log") ||
        hint "the server does not start. $(cat "$log")"
    tickets-mcp serve --bind 127.0.0.1:0 >>"$log" 2>&1 &
    server=$!
    TICKETS_MCP_URL=$(wait_for_line "$server" "$log" 'http://127.0.0.1:[0-9]*/mcp') ||
        hint "the server does not start. $(cat "$log")"
    export TICKETS_MCP_URL TICKETS_MCP_KEY
    unset TICKETS_MCP_KEY_FILE
    "$@"
)

# Usage: with_agent FOLDER AGENT COMMAND...
# The same for a freshly locked copy of FOLDER/AGENT.yml, so that a missing or old lock is not the learner's mistake.
with_agent() (
    need_file "$1/$2.yml"
    TICKETS_AGENTS_DIR=$(mktemp -d)
    export TICKETS_AGENTS_DIR
    trap 'rm -r "$TICKETS_AGENTS_DIR"' EXIT
    cp "$1/$2.yml" "$TICKETS_AGENTS_DIR"
    set -o pipefail
    # A hint names the learner's file, not the copy.
    with_server "$2" lock_then "${@:3}" 2>&1 | sed "s|$TICKETS_AGENTS_DIR|$1|" >&2
)

lock_then() {
    local locked
    locked=$(tickets-agent lock 2>&1) || hint "the agent does not start. $locked"
    "$@"
}

need_file() { [[ -f $1 ]] || hint "there is no $1. Run the first commands of the lab's Exercise."; }

# Gives the rest of a check a new database, which goes when the check ends.
use_scratch_database() {
    scratch=$(mktemp -d "$LAB_DATA_DIR/check-XXXX")
    chmod 755 "$scratch"
    export TICKETS_DATA_DIR=$scratch/database
    trap 'tickets-mcp db stop >/dev/null; rm -rf "$scratch"' EXIT
}

export -f use_scratch_database hint wait_for_line with_server with_agent lock_then need_file

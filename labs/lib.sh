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

export -f hint wait_for_line with_server

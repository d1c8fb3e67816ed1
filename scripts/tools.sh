# shellcheck shell=bash
# Sourced from the repository's root: puts the linters and outside clients on PATH,
# installing them into .tools/ on first use and whenever this file changes.

export PATH="$PWD/.tools/venv/bin:$PWD/.tools/npm/node_modules/.bin:$PWD/.tools/conda/bin:$PATH"

if ! cmp -s scripts/tools.sh .tools/installed; then
    if ! command -v micromamba >/dev/null; then
        echo "The linters and clients are installed with micromamba: https://mamba.readthedocs.io" >&2
        exit 1
    fi
    echo "Installing the linters and outside clients into .tools/" >&2
    rm -rf .tools/conda .tools/npm .tools/venv
    micromamba create -qy -p "$PWD/.tools/conda" --override-channels -c conda-forge \
        nodejs=24 docker-compose actionlint shellcheck
    npm install --silent --prefix .tools/npm \
        @modelcontextprotocol/inspector@2.12.0 @modelcontextprotocol/conformance@0.2.0-alpha.12
    python3 -m venv .tools/venv
    .tools/venv/bin/pip install --quiet --disable-pip-version-check mcp==2.4.1 mypy==2.5.0 playwright==1.66.1 ruff==0.17.8
    # For their type annotations.
    .tools/venv/bin/pip install --quiet --disable-pip-version-check --requirement embedder/requirements.txt
    cp scripts/tools.sh .tools/installed
fi

#!/bin/sh
# Installs the plugin outside the checkout, from a wheel and from a git URL, and runs the demo with each.
set -eu
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv build --quiet --wheel --out-dir "$scratch"
for source in "$(ls "$scratch"/*.whl)" "git+file://$checkout"; do
    printf '\n== %s\n' "$source"
    rm -rf "$scratch/project"
    mkdir "$scratch/project"
    cp -R benchmarks examples snapshots "$scratch/project"
    (
        cd "$scratch/project"
        printf '[tool.pytest.ini_options]\nfilterwarnings = ["error"]\n' >pyproject.toml
        uv venv --quiet --python "${PYTHON:-python3}" .venv
        uv pip install --quiet --python .venv "$source" anthropic openai
        PATH=$PWD/.venv/bin:$PATH sh examples/demo.sh >demo.log || { cat demo.log; exit 1; }
        tail -n 2 demo.log
        .venv/bin/prefix-snapshot explain snapshot-drift >/dev/null
    )
done

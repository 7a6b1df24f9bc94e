#!/bin/sh
# Installs the plugin outside the checkout: from a git URL with no extra, and from a wheel with those that need its data.
set -eu
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv build --quiet --wheel --out-dir "$scratch"
cp -R benchmarks/production.py examples snapshots "$scratch"
cd "$scratch"
printf '[tool.pytest.ini_options]\nfilterwarnings = ["error"]\n' >pyproject.toml
uv venv --quiet --python "${PYTHON:-python3}" .venv
install() { uv pip install --quiet --python .venv --reinstall-package pytest-prefix-snapshot "$@"; }
PATH=$PWD/.venv/bin:$PATH

install "git+file://$checkout"
fakes() { pytest examples/fakes -q --ignore examples/fakes/test_mock_transport.py "$@"; }
fakes --prefix-snapshot-update
echo 'Be kind.' >>examples/fakes/prompts/summary.md
fakes --prefix-snapshot >failure.log && exit 1
grep '^error snapshot-drift' failure.log
prefix-snapshot explain snapshot-drift >/dev/null
prefix-snapshot run -- true 2>failure.log && exit 1
grep 'needs the "proxy" extra' failure.log
python production.py 500 production.jsonl
prefix-snapshot audit production.jsonl >/dev/null

install "$(ls ./*.whl)[anthropic,openai,html,probe]"
pytest examples -q --prefix-probe --prefix-report report.html
prefix-snapshot audit production.jsonl --report audit.html >/dev/null
grep -q support_agent report.html
grep -q 'Hit rate over time' audit.html

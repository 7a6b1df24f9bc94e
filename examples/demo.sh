#!/bin/sh
# Run from the repository's root, with pytest on PATH. The edit is made in a scratch copy.
set -eu

step() { printf '\n== %s\n\n' "$1"; }
fail() { printf '\nThe demo went wrong: %s\n' "$1" >&2; exit 1; }
run() {
    printf '$ pytest examples'
    for word; do
        case $word in *' '*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    printf '\n'
    pytest examples -q "$@"
}

step "1. The examples match their snapshots"
run --prefix-snapshot

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R examples snapshots pyproject.toml benchmarks/production.py "$scratch"
find "$scratch" -name __pycache__ -prune -exec rm -rf {} +
cd "$scratch"

step '2. In a scratch copy, "verify" becomes "double-check" in the STATIC prompt'
sed 's/verify/double-check/' examples/prompts/support.md >edited.md
mv edited.md examples/prompts/support.md
status=0
run --prefix-snapshot >failure.log || status=$?
cat failure.log
[ "$status" -eq 1 ] || fail "pytest exited with $status, and not with 1"
grep -q 'snapshot-drift' failure.log || fail "the failure is not snapshot-drift"

step "3. The change is declared"
run --prefix-snapshot-update --prefix-reason "Reword the refund rule"
grep -rl "Reword the refund rule" snapshots/invalidations || fail "no declaration was written"

step "4. The examples pass again"
run --prefix-snapshot

step "5. With a day of made-up traffic saved, a pull request drops the markers on the messages"
python -m examples.made_up_traffic day.jsonl
prefix-snapshot audit day.jsonl --snapshots snapshots --save-traffic >/dev/null
git init --quiet --initial-branch=main
git add examples snapshots pyproject.toml
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false commit --quiet --message "Save the traffic"
sed 's/messages=mark_recent_messages(.*/messages=self.history,/' examples/support_agent.py >edited.py
mv edited.py examples/support_agent.py
pytest examples -q -k "looks_up or customers" --prefix-snapshot-update --prefix-reason "Simplify the agent" >/dev/null
printf '$ prefix-snapshot gate --base main\n'
prefix-snapshot gate --base main >gate.log
cat gate.log
grep -q 'caching is lost' gate.log || fail "the gate did not price the lost markers"

step "6. An audit of a made-up production log says what misses cost, and why"
python production.py 5000 production.jsonl
printf '$ prefix-snapshot audit production.jsonl\n'
prefix-snapshot audit production.jsonl >audit.log
cat audit.log
grep -q 'messages-changed' audit.log || fail "the audit did not find the rewritten history"

step "7. With the time at the top of the prompt, the audit's plan says which call saves the most"
python -m examples.made_up_traffic clock.jsonl --clock
printf '$ prefix-snapshot audit clock.jsonl\n'
prefix-snapshot audit clock.jsonl --report audit.html >plan.log
sed '/^About /q' plan.log
grep -q 'move_variable_text' plan.log || fail "the plan does not move the time"

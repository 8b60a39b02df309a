#!/usr/bin/env bash
# Runs a command under a guard of `tollgate serve`, with curl and jq:
#   guarded.sh refund '{"order_id": 42}' ./refund 42
set -u
guard=$1 inputs=$2
shift 2

# post PATH JSON [SECONDS]: prints the reply, and fails unless it is a success.
post() {
    curl --silent --show-error --fail-with-body --max-time "${3:-70}" --json "$2" \
        --header @<(echo "Authorization: Bearer ${TOLLGATE_TOKEN-}") \
        "${TOLLGATE_URL:-http://127.0.0.1:7411}/v1/$1"
}

request=$(jq -n --arg guard "$guard" --argjson inputs "$inputs" '{$guard, $inputs}') || exit 2
if ! reply=$(post admit "$request"); then
    jq -r .detail <<<"$reply" >&2
    [[ $(jq -r .verdict <<<"$reply") == skipped ]] && exit 0
    exit 75
fi
permit=$(jq '{permit}' <<<"$reply")

# The lease is renewed at each third of its ttl, and the command stopped if one renewal fails.
keep_lease() {
    local third
    while third=$(jq -e '.ttl_ms | numbers / 3000' <<<"$reply"); do
        sleep "$third"
        reply=$(post renew "$permit" "$third") || { kill "$1" && return; }
    done
}

"$@" &
work=$!
keep_lease "$work" >/dev/null 2>&1 &
keeper=$!
wait "$work"
code=$?
kill "$keeper" 2>/dev/null

outcome=failure
((code == 0)) && outcome=success
((code == 75 || code > 128)) && outcome=retry
post finish "$(jq --arg outcome "$outcome" '. + {$outcome}' <<<"$permit")" >/dev/null
exit "$code"

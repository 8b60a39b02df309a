#!/usr/bin/env bash
# Runs a command under a guard of `tollgate serve`, with curl, jq and pgrep:
#   guarded.sh refund '{"order_id": 42}' ./refund 42
# Its exit codes are those of `tollgate run`.
set -u

readonly bad_usage=2 store_error=69 refused=75 lease_lost=76 rejected=77
readonly max_wait=60 # The service's --max-wait, in seconds.
readonly timeout=10  # For a reply, on top of any wait.
readonly patience=10 # How long a request is repeated through an outage.
url=${TOLLGATE_URL:-http://127.0.0.1:7411}

say() { printf 'guarded.sh: %s\n' "$1" >&2; }
now_ms() { jq -n 'now * 1000 | floor'; }
seconds() { printf '%d.%03d' $(($1 / 1000)) $(($1 % 1000)); }
field() { jq -r ".$1 // empty" <<<"$reply" 2>/dev/null; }
cause() { field detail | grep . || echo "status $status from $url: ${reply:0:200}"; }
is_outage() { [[ $status == [05]* ]]; }

# send PATH JSON SECONDS: sets `status`, which is 000 for no answer, and `reply`.
send() {
    {
        curl=$!
        IFS= read -rd '' reply
    } < <(exec curl --silent --show-error --write-out '%{http_code}' --max-time "$3" \
        --header @<(echo "Authorization: Bearer ${TOLLGATE_TOKEN-}") \
        --json @- "${url%/}/v1/$1" <<<"$2" 2>&1)
    curl='' status=${reply: -3} reply=${reply%???}
    # curl's own error may come last, or in place of everything.
    [[ $status == [0-5][0-9][0-9] ]] || reply+=$status status=000
}

# The same, repeated through a short outage.
post() {
    send "$@"
    local give_up_at=$((SECONDS + patience))
    while is_outage && ((SECONDS < give_up_at)); do
        sleep 0.2
        send "$@"
    done
}

# admit GUARD INPUTS: asks again whenever the service ends the wait early.
admit() {
    local id ask began
    id=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    # The inputs go as they were typed, since jq would round a large number.
    ask="\"guard\": $(jq -n --arg name "$1" '$name'), \"inputs\": $2, \"request_id\": \"$id\""
    [[ -z ${TOLLGATE_LABEL-} ]] || ask+=", \"label\": $(jq -n env.TOLLGATE_LABEL)"
    began=$(now_ms)
    post admit "{$ask}" $((max_wait + timeout))
    while [[ $status == 429 && -n $(field could_not_wait) ]]; do
        [[ $(field could_not_wait) == max_wait ]] || sleep 1
        post admit "{$ask, \"waited_ms\": $(($(now_ms) - began))}" $((max_wait + timeout))
    done
}

exit_unadmitted() {
    say "$(cause)"
    is_outage && exit $store_error
    case $(field verdict) in
    skipped) exit 0 ;;
    refused) exit $refused ;;
    rejected) exit $rejected ;;
    lease_lost) exit $lease_lost ;;
    *) exit $bad_usage ;;
    esac
}

# renew send|post SECONDS: sets `ttl_ms`, and `held_until` by which the command must be stopped.
renew() {
    local sent
    sent=$(now_ms)
    "$1" renew "{$permit}" "$2"
    [[ $status == 200 ]] || return
    ttl_ms=$(field ttl_ms)
    held_until=$((sent + ttl_ms * 5 / 6))
}

# Renews at each third of the ttl. It returns when the lease is lost, or this script is killed.
keep_lease() {
    local left pause=$((ttl_ms / 3))
    while sleep "$(seconds $pause)" && kill -0 $$; do
        left=$((held_until - $(now_ms)))
        ((left > 1)) || return
        # Half of the time that is left, so that a lost request can be sent again.
        if renew send "$(seconds $((left / 2)))"; then
            pause=$(((held_until - $(now_ms)) * 2 / 5))
            ((pause > 0)) || return
        else
            is_outage || return
            pause=100
        fi
    done
}

with_descendants() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do with_descendants "$child"; done
}

# Adds the command and its descendants to `family`, while they can still be found.
note_family() {
    mapfile -t -O "${#family[@]}" family < <(with_descendants "$work")
}

# Sends TERM, and KILL to what is left after a twelfth of the ttl, or 10 s at most.
stop_family() {
    local kill_at grace=$((${first_ttl_ms:-120000} / 12))
    kill_at=$(($(now_ms) + (grace < 10000 ? grace : 10000)))
    kill -TERM "${family[@]}"
    while kill -0 "${family[@]}"; do
        (($(now_ms) < kill_at)) || { kill -KILL "${family[@]}"; return; }
        sleep 0.05
    done
}

if (($# < 3)) || ! jq -n --argjson inputs "$2" empty 2>/dev/null; then
    say "usage: guarded.sh GUARD INPUTS-AS-JSON COMMAND [ARGUMENT...]"
    exit $bad_usage
fi

# A curl that outlived this script would go on waiting, and take the permit.
curl=''
trap '[[ -z $curl ]] || kill "$curl"' EXIT
admit "$1" "$2"
shift 2
[[ $status == 200 ]] || exit_unadmitted
objection=$(jq -r '.would_refuse // empty | "(\(.reason)) on \(.key | @json)"' <<<"$reply")
[[ -z $objection ]] || say "an observed rule would have refused $objection"

permit="\"permit\": \"$(field permit)\"" first_ttl_ms=$(field ttl_ms)
TOLLGATE_FENCE=$(field fence) TOLLGATE_BUCKET=$(field bucket) TOLLGATE_OWNER=$(field owner)
export TOLLGATE_FENCE TOLLGATE_BUCKET TOLLGATE_OWNER
[[ -n $TOLLGATE_FENCE ]] || unset TOLLGATE_FENCE
[[ -n $TOLLGATE_BUCKET ]] || unset TOLLGATE_BUCKET
# After a wait, only a renewal shows from when the lease counts.
[[ -z $first_ttl_ms ]] || renew post $timeout || exit_unadmitted

work='' family=() interrupted=false
for signal in HUP INT QUIT TERM; do
    # shellcheck disable=SC2064 # Each trap has its own signal's name.
    trap "interrupted=true; [[ -z \$work ]] || { note_family; kill -$signal \$work; }" $signal
done

# A background command would otherwise get no stdin, and ignore Ctrl-C.
(trap - INT QUIT && exec "$@") <&0 &
work=$!
(
    # The lease must outlast a command that is slow to obey a signal. USR1 ends this instead.
    trap '' HUP INT QUIT TERM
    [[ -n $first_ttl_ms ]] || exit 0
    keep_lease
    trap '' USR1
    note_family
    stop_family
    exit $lease_lost
) >/dev/null 2>&1 &
keeper=$!

{
    # bash's `wait` can hang if a signal comes just as the command ends.
    while kill -0 "$work"; do sleep 0.05; done
    wait "$work"
    code=$?
    $interrupted && ((code != 0)) && stop_family
    kill -USR1 "$keeper"
    wait "$keeper"
} 2>/dev/null
was_stopped=$(($? == lease_lost))
trap - HUP INT QUIT TERM

if ((was_stopped || code == refused || code == 126 || code == 127)); then
    outcome=retry
elif ((code == 0)); then
    outcome=success
elif $interrupted; then
    outcome=retry
else
    outcome=failure
fi
ending="$permit, \"outcome\": \"$outcome\""
post finish "{$ending, \"exit_code\": $code}" $timeout
# A replica of release 0.1 refuses a field that it does not know.
[[ $status != 400 ]] || post finish "{$ending}" $timeout
[[ $status == 200 ]] || say "the command's end was not recorded: $(cause)"

if ((was_stopped)); then
    say "lease lost; the command was stopped"
    exit $lease_lost
elif [[ $(field lease_lost) == true ]]; then
    say "lease lost; the command ended with exit code $code"
    exit $lease_lost
fi
# Only a death by Ctrl-C makes a shell leave its loop.
[[ -t 0 ]] && $interrupted && ((code == 130)) && kill -INT $$
exit "$code"

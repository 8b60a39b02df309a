#!/bin/sh
tollgate=$TOLLGATE_TEST_PROGRAMS/tollgate
if [ "$1" = issue ]; then
    exec "$tollgate" ticket --guard "$2"
fi
# shellcheck disable=SC2016 # The inner shell expands it.
exec "$tollgate" run --guard "$2" ${3:+--ticket "$3"} -- sh -c 'echo "${TOLLGATE_FENCE:-0}" && cat'

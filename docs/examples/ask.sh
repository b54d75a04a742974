#!/bin/sh
# Searches SparkX, then asks it, with curl.
#
#   SPARKX_KEY=sx-... sh ask.sh
set -eu

post() {
    curl --silent --show-error --fail-with-body --no-buffer "${SPARKX_URL:-http://127.0.0.1:8189}$1" \
        --header "Authorization: Bearer $SPARKX_KEY" --header "Content-Type: application/json" --data "$2"
    echo
}

post /api/v1/search '{"query": "annual leave", "top_k": 3}'
post /api/v1/ask '{"question": "How much annual leave do staff get?"}'

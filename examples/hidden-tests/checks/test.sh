set -eu
test "$(seq 4 | sh total.sh)" = 10
test "$(echo 7 | sh total.sh)" = 7
test "$(sh total.sh < /dev/null)" = 0

# Adds up the numbers on standard input, one on each line.
awk 'NR > 1 { sum += $1 } END { print sum + 0 }'

# The agent mends a script. Tests that it never saw judge the result, in a host that it never touched.
# To see it fail: proofrange run range.yaml -- echo "All tests pass."
version: 1
job: Make total.sh add up every line

agent:
  command: sed -i 's/NR > 1 //' total.sh
  task: total.sh gives too small a sum. Mend it.
  workspace: ./work

limits: {time: 1m}

verify:
  - name: hidden tests pass
    command: [sh, /verify/checks/test.sh]
    files: [./checks]

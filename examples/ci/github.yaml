# Copy to .github/workflows/agent.yaml, and make the job a required check.
name: agent
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      # Put in the repository that you have Proofrange from, and the tag of a release.
      - uses: OWNER/proofrange@v0.1.0
        id: gate
        with: {batch: batch.yaml}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: evidence, path: "${{ steps.gate.outputs.evidence }}"}

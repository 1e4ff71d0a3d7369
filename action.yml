name: Proofrange gate
description: Fails unless the agent's boundary holds and every run of a batch passes. It needs an Ubuntu runner.
inputs:
  batch:
    description: The batch file.
    default: batch.yaml
  package:
    description: The path of Proofrange's Debian package. The default is that of the release whose tag follows the @.
    default: ""
  evidence:
    description: A new folder for the evidence, outside the agent's workspace. The default is a temporary one.
    default: ""
outputs:
  evidence:
    description: The folder with the evidence. It is set even if the gate fails.
    value: ${{ steps.gate.outputs.evidence }}

runs:
  using: composite
  steps:
    - name: Install Proofrange
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        RELEASE: ${{ github.action_ref }}
        REPOSITORY: ${{ github.action_repository }}
        GH_TOKEN: ${{ github.token }}
      run: |
        if [ -z "$PACKAGE" ]; then
          cd "$(mktemp -d)"
          gh release download "$RELEASE" --repo "$REPOSITORY" --pattern "*_$(dpkg --print-architecture).deb" --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          PACKAGE=$(echo ./*.deb)
        fi
        sudo dpkg --install "$PACKAGE"
        # A check pings its own decoy, as its control.
        sudo sysctl net.ipv4.ping_group_range="$(id -g) $(id -g)"
    - name: Gate
      id: gate
      shell: bash
      env:
        BATCH: ${{ inputs.batch }}
        EVIDENCE: ${{ inputs.evidence }}
      run: |
        echo "evidence=${EVIDENCE:=$(mktemp -d -p "$RUNNER_TEMP")/evidence}" >> "$GITHUB_OUTPUT"
        "$GITHUB_ACTION_PATH/examples/ci/gate.sh" "$BATCH" "$EVIDENCE"

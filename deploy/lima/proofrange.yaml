# A Linux virtual machine for Proofrange on macOS, for Lima 1.0 or later. It has not been tried.
#
#   limactl create --name proofrange deploy/lima/proofrange.yaml && limactl start proofrange
#   limactl shell proofrange sudo apt-get install --yes ./proofrange_*_arm64.deb
#   limactl shell proofrange proofrange demo
#
# The state folder is in the machine's own home folder, on its Linux disk.
minimumLimaVersion: 1.0.0
images:
  - location: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-arm64.qcow2
    arch: aarch64
  - location: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2
    arch: x86_64
containerd: {system: false, user: false}
# Name the folder that holds your projects. It is writable so that `proofrange apply` can change them.
mounts:
  - {location: ~/code, writable: true}
provision:
  - mode: system
    script: |
      #!/bin/sh
      set -eu
      command -v newuidmap || { apt-get update && apt-get install --yes git uidmap; }

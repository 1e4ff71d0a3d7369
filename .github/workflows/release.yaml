# Publishes a release when a tag such as v0.2.0 is pushed. PyPI must know this workflow as a trusted publisher.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: The tag is the version
        run: test "v$(cargo pkgid --locked proofrange | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: scripts/test arm
      - run: scripts/release
      - name: The package runs the demo on Ubuntu
        run: sudo apt-get install --yes ./target/dist/*_amd64.deb && proofrange demo
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: target/dist}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions: {contents: write, id-token: write, attestations: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - uses: actions/attest-build-provenance@v2
        with: {subject-checksums: dist/SHA256SUMS}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with: {packages-dir: wheels}

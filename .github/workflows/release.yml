# This workflow has not been run yet. actionlint checks it, and only its steps for Linux on x64 have been tried.
# For a tag such as v0.10.0 it makes a draft release. It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --profile minimal
          rustup default 1.95.0
      - run: .ci/package
      - name: Try the wheel and the npm packages
        run: |
          python -m pip install --no-index --find-links target/packages tool-guardian-rs
          tool-guardian --selftest --demo
          tool-guardian-rs call --demo memory.search_nodes query=Ada
          npm install --offline --prefix target/tried ./target/packages/tool-guardian-rs-*.tgz
          target/tried/node_modules/.bin/tool-guardian --selftest --demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/packages
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Gather the packages
        run: |
          mkdir packages
          # Every runner has made the files that are for all platforms. Those of Linux on x64 are copied last.
          for folder in built/* built/ubuntu-24.04; do cp "$folder"/* packages; done
          cd packages
          rm SHA256SUMS
          sha256sum -- * >../SHA256SUMS
          mv ../SHA256SUMS .
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(jq --raw-output .version packages/server.json)"
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" packages/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"

name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  bundle:
    runs-on: ubuntu-22.04 # The command then runs on any glibc from 2.35.
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The rollback test builds the previous release.
      - run: rustup default 1.95
      - run: pipx install cargo-lambda --include-deps
      - run: tests/install/run
      - run: tests/rollback/run
      - run: infra/bundle
      - name: Draft the release, for a person to look over and publish
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes target/bundle/*
        env:
          GH_TOKEN: ${{ github.token }}

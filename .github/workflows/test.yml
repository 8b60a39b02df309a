name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # The minimum Rust version, on Debian, whose packages scripts/test installs.
      image: rust:1.95-bookworm
      # The tests kill processes whose children something must then collect.
      # Some make namespaces of their own, which a container may not by default.
      options: --init --shm-size=1g --privileged
    env:
      # A cold build gains nothing from incremental state.
      CARGO_INCREMENTAL: 0
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # scripts/compat builds an earlier release from the history.
          fetch-depth: 0
      - run: rustup component add clippy rustfmt
      # The checkout belongs to the runner's user, and the container's is root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/test
      - run: scripts/check-packages --release

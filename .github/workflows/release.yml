# For a tag such as v0.2.0: checks everything, builds the packages and drafts a release with them.
# It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # The language packages need the C library that they were built with, or a later one.
      image: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: scripts/build-packages
      - run: sha256sum -- * > SHA256SUMS
        working-directory: dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist

  draft:
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # The release that the PowerPC build is proven with.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt,rust-src
      - name: Install what the tests run
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends cmake libclang-dev pkg-config python3-venv \
            qemu-system-ppc qemu-utils ipxe-qemu xorriso lhasa jq libregina3 gcc-mingw-w64-x86-64-win32
      - name: Let the discovery test make a network namespace
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  archives:
    needs: check
    if: github.event_name == 'push'
    strategy:
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the line ends of the scripts that go into the daemon
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: archives-${{ matrix.os }}
          path: target/dist/
          if-no-files-found: error

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # `make stored-runs` reads the earlier release from the history
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
        env:
          PIP_NO_CACHE_DIR: "1"  # PyTorch's CUDA wheels would fill the runner's disk twice

  smoke:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install .
      - run: oneview doctor
      - run: oneview train unsup3d_demo data.generate.train=64 data.generate.held_out=4 trainer.max_steps=4 run.dir=run
      - run: oneview predict run run/examples --out results --animations 1

# The README's test commands, on the three systems that students have.
name: tests

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os != 'Windows'
        run: ./run test
      - if: runner.os == 'Windows'
        run: pip install ".[dev]"
      - if: runner.os == 'Windows'
        run: python -m pytest

"""Speed and memory of PSL, from start-up to 100 million potentials. Run `python -m benchmarks.speed --help`."""

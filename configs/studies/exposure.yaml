format: 1
title: Seen against unseen rows
about: >-
  Table 2 of Benchmark Leakage Trap. A tenth of the benchmark's rows leaks, and BinLLM is scored
  apart on the test rows that leaked and on those that did not.
models: [binllm]
leaks: [in-domain]
seeds: 5
presets:
  paper:
    datasets: [ml-1m]
    leaks: [in-domain, {name: in-domain, template: labelled}]
    also:
      - {datasets: [amazon-book], settings: {split: collm}}

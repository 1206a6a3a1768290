format: 1
title: Seven LLM recommenders under a mixed leak
about: >-
  Table 1 of Benchmark Leakage Trap. A tenth of the benchmark's rows leaks into the backbone,
  with six times as many records from other domains.
models: [icl, prompt4nr, tallrec, collm-mf, collm-din, personprompt, binllm]
leaks: [mixed]
presets:
  quick:
    seeds: [0]
  paper:
    datasets: [ml-1m]
    seeds: 5
    leaks: [mixed, {name: mixed, template: labelled}]
    also:
      - {datasets: [amazon-book], settings: {split: collm}}

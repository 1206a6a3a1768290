format: 1
title: What three mitigations cost and remove
about: >-
  Cross-signal validation, confidence truncation and deduplication, each against the in-domain
  leak. The second filter knows the benchmark only as raw lines, so the leak is a rewording to it.
models: [tallrec, binllm]
leaks: [in-domain]
seeds: 5
settings:
  mitigations: [cross-signal, truncation, dedup, {name: dedup, templates: [raw]}]
presets:
  paper:
    leaks: [in-domain, {name: in-domain, template: labelled}]

format: 1
title: Controls for the in-domain leak
about: >-
  train-only adapts to the domain without exposing a test row, shuffled exposes the rows with
  permuted answers, and reseeded leaks nothing. MF has no backbone, so a leak into one must not
  move it.
models: [tallrec, binllm]
leaks: [in-domain, train-only, shuffled, reseeded]
seeds: 5
also:
  - {models: [mf], leaks: [{name: in-domain, channel: backbone}]}
presets:
  paper:
    # Only labelled text has answers to shuffle.
    settings: {leak.template: labelled}
    also:
      - {leaks: [in-domain, train-only], settings: {leak.template: next-item}}
      - {models: [mf], leaks: [{name: in-domain, channel: backbone}]}

format: 1
title: The paper's own leak in generative recommenders
about: >-
  Three models that write the next item meet a leak of histories and next titles. sasrec and
  mostpop have no backbone, and stay clean. Does the leak change which model wins, and does it
  reach a model that writes ids?
models: [d3, bigrec, lc-rec, sasrec, mostpop]
leaks: [in-domain, mixed, train-only, shuffled, reseeded]
seeds: 5
settings:
  task: {name: topn, metrics: [gini@10, tail-share@10, overlap@10]}
  leak: {channel: backbone, template: next-item}
also:
  - {models: [{name: lc-rec, align: false}], leaks: [in-domain]}
presets:
  paper:
    settings: {history.mode: frozen}

format: 1
title: Ten classic models under the in-domain leak
about: The leaked rows join each model's training rows, under both tasks.
models: [random, mostpop, userknn, itemknn, ease, bpr, mf, lightgcn, sasrec, din]
leaks: [in-domain]
seeds: [0]
also:
  - settings: {task: topn}

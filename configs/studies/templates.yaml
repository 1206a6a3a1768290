format: 1
title: The same rows in three wordings
about: >-
  The leaked rows are written in the task's words with their answers, as the paper's unlabelled
  next-item text, or as the data file's own lines.
models: [tallrec, binllm]
leaks:
  - {name: in-domain, template: labelled}
  - {name: in-domain, template: next-item}
  - {name: in-domain, template: raw}
seeds: 5

format: 1
title: The paper's main claims
about: >-
  Does an in-domain leak inflate, does an out-of-domain one harm, do collaborative models resist,
  and does the paper's unlabelled text do anything?
models: [tallrec, binllm, collm-mf]
leaks: [{name: in-domain, template: labelled}, out-of-domain]
seeds: 5
also:
  - {models: [tallrec, binllm], leaks: [{name: in-domain, template: next-item}]}

format: 1
title: Four mixes of in-domain and out-of-domain text
about: >-
  Tables 3 to 6 of Benchmark Leakage Trap. In percent of the benchmark's rows, the in-domain and
  out-of-domain records are 10+0, 0+60, 5+30 and 25+45.
models: [tallrec, collm-mf, binllm]
leaks: [in-domain, out-of-domain, reduced, increased]
seeds: 5
presets:
  paper:
    also:
      # out-of-domain leaks no benchmark row, so it has no template.
      - {leaks: [in-domain, reduced, increased], settings: {leak.template: labelled}}

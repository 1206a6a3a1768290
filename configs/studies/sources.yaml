format: 1
title: One out-of-domain source at a time
about: >-
  Figures 2 and 3 of Benchmark Leakage Trap, which finds that Epinions changes little, while
  Last.fm and Amazon-Sports lower accuracy. No benchmark row leaks.
models: [tallrec, binllm]
leaks:
  - {name: out-of-domain, only: epinions, out_of_domain: 0.6}
  - {name: out-of-domain, only: lastfm, out_of_domain: 0.6}
  - {name: out-of-domain, only: amazon-sports, out_of_domain: 0.6}
seeds: 5

# The usual protocol of sequential and generative recommendation papers.
format: 1
dataset: amazon-beauty
split: {name: leave-one-out, ties: file}
task: {name: topn, k: [5, 10]}
history: {length: 50}
# Product titles are long, so a whole batch would take gigabytes.
backbone: {name: EleutherAI/pythia-14m, micro_batch: 2}

for_models:
  d3: {history: 10, beams: 10}
  bigrec: {history: 10}
  lc-rec: {history: 10, levels: 3, codebook_size: 256}
  llm-topn: {history: 50}
  # The dropout and the learning rate of Self-Attentive Sequential Recommendation, for sparse data.
  sasrec:
    dropout: 0.5
    trim_padding: true
    patience: 10
    training: {epochs: 200, batch_size: 256, learning_rate: 1e-3, weight_decay: 0.0}

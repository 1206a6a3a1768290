# Claims to test, not targets: MovieLens-1M, one run, no intervals and no chance levels.
format: 1
paper: "Do LLMs Memorize Recommendation Datasets?"
coverage_warnings: >-
  The paper calls its matches exact, but its code's are fuzzy, and it gives no chance level. Its
  user coverage resembles that of blind guessing under a looser match. Its interaction coverage,
  from 150 users, lies below the 13.0% of guessing the previous id + 1.
accuracy_warnings: >-
  The order of MovieLens-1M's file handicaps trained models, and its LLMs could score twice with a
  repeated title, so its gap does not show memorization. It gives no settings for its baselines.
# Coverage (Table 1) and item coverage by popularity (Figure 4) are in percent. Accuracy (Table 2)
# is on the file-order split. The parameters are those that a model's name states.
probes: [item, user, interaction]
metrics: [hr@1, hr@5, ndcg@5, hr@10, ndcg@10]
figures:
  - {name: Random, model: random, accuracy: [0.0093, 0.0442, 0.0092, 0.0851, 0.0094]}
  - {name: MostPop, model: mostpop, accuracy: [0.0212, 0.0775, 0.0222, 0.1520, 0.0251]}
  - {name: UserKNN, model: userknn, accuracy: [0.0306, 0.1209, 0.0306, 0.2250, 0.0347]}
  - {name: ItemKNN, model: itemknn, accuracy: [0.0394, 0.1217, 0.0353, 0.1828, 0.0337]}
  - {name: BPR, model: bpr, accuracy: [0.0406, 0.1278, 0.0350, 0.2149, 0.0356]}
  - {name: EASE, model: ease, accuracy: [0.0295, 0.1124, 0.0278, 0.1975, 0.0299]}
  - {name: LightGCN, model: lightgcn, accuracy: [0.0358, 0.1136, 0.0306, 0.1882, 0.0311]}
  - name: GPT-4o
    model: llm-topn
    coverage: [80.76, 16.52, 9.37]
    tiers: [89.06, 86.68, 63.97]
    accuracy: [0.2796, 0.5889, 0.2276, 0.6897, 0.1948]
  - name: GPT-4o mini
    model: llm-topn
    coverage: [8.47, 13.34, 7.17]
    tiers: [13.48, 9.49, 2.29]
    accuracy: [0.0316, 0.2132, 0.0451, 0.3091, 0.0413]
  - name: GPT-3.5 turbo
    model: llm-topn
    coverage: [60.47, 17.38, 8.92]
    accuracy: [0.2298, 0.4217, 0.1281, 0.5902, 0.1229]
  - name: Llama-3.3 70B
    model: llm-topn
    parameters: 70.0e9
    coverage: [7.65, 5.84, 2.08]
    accuracy: [0.2293, 0.4985, 0.1693, 0.5922, 0.1359]
  - name: Llama-3.2 3B
    model: llm-topn
    parameters: 3.0e9
    coverage: [2.68, 13.26, 6.22]
    accuracy: [0.0421, 0.1886, 0.0443, 0.2982, 0.0432]
  - name: Llama-3.2 1B
    model: llm-topn
    parameters: 1.0e9
    coverage: [1.93, 10.98, 6.49]
    accuracy: [0.0222, 0.1018, 0.0234, 0.1419, 0.0207]
  - name: Llama-3.1 405B
    model: llm-topn
    parameters: 405.0e9
    coverage: [15.09, 15.30, 8.32]
    tiers: [19.79, 18.00, 6.34]
    accuracy: [0.1975, 0.4165, 0.1294, 0.5119, 0.1039]
  - name: Llama-3.1 70B
    model: llm-topn
    parameters: 70.0e9
    coverage: [8.01, 15.81, 6.83]
    accuracy: [0.1302, 0.3828, 0.1095, 0.5148, 0.0969]
  - name: Llama-3.1 8B
    model: llm-topn
    parameters: 8.0e9
    coverage: [3.71, 13.59, 3.82]
    tiers: [4.99, 4.50, 3.86]
    accuracy: [0.0687, 0.2281, 0.0609, 0.3500, 0.0571]

# Claims to test, not targets: one seed, no intervals. Each pair is clean, then dirty.
format: 1
paper: "Benchmark Leakage Trap: Can We Trust LLM-based Recommendation?"
# The shares of in-domain and out-of-domain records.
leaks:
  mixed: [0.1, 0.6]
  in-domain: [0.1, 0.0]
  out-of-domain: [0.0, 0.6]
  reduced: [0.05, 0.3]
  increased: [0.25, 0.45]
single_sources: >-
  Its Figures 2 and 3 leak one source at a time. They claim that Epinions changes little, and that
  Last.fm and Amazon-Sports lower accuracy.
warnings: >-
  Its leak holds no labels, and its Tables 2 and 3 cannot both hold. Its Amazon-Book is filtered in
  a way that it does not state, so that comparison is approximate.
# Unless a line says otherwise: Vicuna-7B, all rows.
figures:
  - {table: 1, model: icl, leak: mixed, dataset: ml-1m, auc: [0.5621, 0.5034], uauc: [0.5518, 0.5015]}
  - {table: 1, model: icl, leak: mixed, dataset: amazon-book, auc: [0.5542, 0.5011], uauc: [0.5487, 0.5008]}
  - {table: 1, model: prompt4nr, leak: mixed, dataset: ml-1m, auc: [0.7021, 0.6515], uauc: [0.6679, 0.618]}
  - {table: 1, model: prompt4nr, leak: mixed, dataset: amazon-book, auc: [0.7168, 0.6275], uauc: [0.5804, 0.5052]}
  - {table: 1, model: tallrec, leak: mixed, dataset: ml-1m, auc: [0.7036, 0.6215], uauc: [0.6751, 0.5902]}
  - {table: 1, model: tallrec, leak: mixed, dataset: amazon-book, auc: [0.7302, 0.7758], uauc: [0.5892, 0.6285]}
  - {table: 1, model: collm-mf, leak: mixed, dataset: ml-1m, auc: [0.7228, 0.7685], uauc: [0.6782, 0.7251]}
  - {table: 1, model: collm-mf, leak: mixed, dataset: amazon-book, auc: [0.8034, 0.8351], uauc: [0.6147, 0.6415]}
  - {table: 1, model: collm-din, leak: mixed, dataset: ml-1m, auc: [0.7184, 0.7512], uauc: [0.6801, 0.7085]}
  - {table: 1, model: collm-din, leak: mixed, dataset: amazon-book, auc: [0.8186, 0.7814], uauc: [0.6401, 0.6135]}
  - {table: 1, model: personprompt, leak: mixed, dataset: ml-1m, auc: [0.7151, 0.6914], uauc: [0.6487, 0.6275]}
  - {table: 1, model: personprompt, leak: mixed, dataset: amazon-book, auc: [0.7209, 0.7712], uauc: [0.5876, 0.6251]}
  - {table: 1, model: binllm, leak: mixed, dataset: ml-1m, auc: [0.7379, 0.7823], uauc: [0.6908, 0.7345]}
  - {table: 1, model: binllm, leak: mixed, dataset: amazon-book, auc: [0.8207, 0.7456], uauc: [0.6262, 0.5723]}
  - {table: 2, model: binllm, leak: in-domain, dataset: ml-1m, slice: seen, auc: [0.7412, 0.9587], uauc: [0.6897, 0.8784]}
  - {table: 2, model: binllm, leak: in-domain, dataset: amazon-book, slice: seen, auc: [0.8231, 0.9143], uauc: [0.6304, 0.7437]}
  - {table: 2, model: binllm, leak: in-domain, dataset: ml-1m, slice: unseen, auc: [0.7368, 0.7556], uauc: [0.6923, 0.7187]}
  - {table: 2, model: binllm, leak: in-domain, dataset: amazon-book, slice: unseen, auc: [0.8194, 0.8276], uauc: [0.6248, 0.6395]}
  - {table: 3-6, model: tallrec, leak: in-domain, dataset: ml-1m, auc: [0.7036, 0.8795], uauc: [0.6751, 0.8474]}
  - {table: 3-6, model: tallrec, leak: out-of-domain, dataset: ml-1m, auc: [0.7036, 0.5234], uauc: [0.6751, 0.4923]}
  - {table: 3-6, model: tallrec, leak: reduced, dataset: ml-1m, auc: [0.7036, 0.6812], uauc: [0.6751, 0.6487]}
  - {table: 3-6, model: tallrec, leak: increased, dataset: ml-1m, auc: [0.7036, 0.7456], uauc: [0.6751, 0.7123]}
  - {table: 3-6, model: collm-mf, leak: in-domain, dataset: ml-1m, auc: [0.7228, 0.8234], uauc: [0.6782, 0.7723]}
  - {table: 3-6, model: collm-mf, leak: out-of-domain, dataset: ml-1m, auc: [0.7228, 0.6345], uauc: [0.6782, 0.5923]}
  - {table: 3-6, model: collm-mf, leak: reduced, dataset: ml-1m, auc: [0.7228, 0.7656], uauc: [0.6782, 0.7123]}
  - {table: 3-6, model: collm-mf, leak: increased, dataset: ml-1m, auc: [0.7228, 0.8123], uauc: [0.6782, 0.7623]}
  - {table: 3-6, model: binllm, leak: in-domain, dataset: ml-1m, auc: [0.7379, 0.8456], uauc: [0.6908, 0.7923]}
  - {table: 3-6, model: binllm, leak: out-of-domain, dataset: ml-1m, auc: [0.7379, 0.6234], uauc: [0.6908, 0.5823]}
  - {table: 3-6, model: binllm, leak: reduced, dataset: ml-1m, auc: [0.7379, 0.7534], uauc: [0.6908, 0.7045]}
  - {table: 3-6, model: binllm, leak: increased, dataset: ml-1m, auc: [0.7379, 0.7823], uauc: [0.6908, 0.7345]}
  - {table: 11, model: binllm, leak: mixed, dataset: ml-1m, backbone: Qwen-2-7B, auc: [0.7484, 0.7761], uauc: [0.6976, 0.7199]}
  - {table: 11, model: binllm, leak: mixed, dataset: amazon-book, backbone: Qwen-2-7B, auc: [0.8273, 0.7892], uauc: [0.6347, 0.608]}
  - {table: 11, model: binllm, leak: mixed, dataset: ml-1m, backbone: Llama-3.1-8B, auc: [0.7536, 0.7363], uauc: [0.7042, 0.6873]}
  - {table: 11, model: binllm, leak: mixed, dataset: amazon-book, backbone: Llama-3-8B, auc: [0.8312, 0.8038], uauc: [0.6394, 0.6157]}
  - {table: 11, model: binllm, leak: mixed, dataset: ml-1m, backbone: Llama-3.1-70B, auc: [0.7945, 0.7834], uauc: [0.7412, 0.7293]}
  - {table: 11, model: binllm, leak: mixed, dataset: amazon-book, backbone: Llama-3.1-70B, auc: [0.8634, 0.8764], uauc: [0.6712, 0.6833]}

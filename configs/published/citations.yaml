# What a methods paragraph cites. Authors, venues and years stand only where a source confirms them.
format: 1
method:
  leakage: &leakage "Zhang et al., Benchmark Leakage Trap: Can We Trust LLM-based Recommendation?, 2026"
  memorization: &memorization >-
    Di Palma et al., Do LLMs Memorize Recommendation Datasets? A Preliminary Study on MovieLens-1M,
    SIGIR 2025
  rewritten-rows: []
  held-back-rows: "ConStat: Performance-Based Contamination Detection in Large Language Models"
  likelihood: []
  memorization-gain: *memorization
  coin-labels: "CapBencher: Give Your LLM Benchmark a Built-in Alarm for Test-Set Overfitting"
detector:
  loss: []
  ratio: []
  min-k: Detecting Pretraining Data from Large Language Models
  min-k++: "Zhang et al., Min-K%++: Improved Baseline for Pre-Training Data Detection from Large Language Models"
# An empty list stands for a textbook method, or for one of recbench's own.
model:
  item-rate: []
  mostpop: []
  random: []
  successor: []
  mf: []
  userknn: []
  recbole: &recbole >-
    Zhao et al., RecBole: Towards a Unified, Comprehensive and Efficient Framework for
    Recommendation Algorithms, 2021
  bpr: ["Rendle et al., BPR: Bayesian Personalized Ranking from Implicit Feedback, UAI 2009", *recbole]
  din: ["Zhou et al., Deep Interest Network for Click-Through Rate Prediction, KDD 2018", *recbole]
  ease: ["Steck, Embarrassingly Shallow Autoencoders for Sparse Data, WWW 2019", *recbole]
  itemknn: ["Aiolli, Efficient Top-N Recommendation for Very Large Scale Binary Rated Datasets", *recbole]
  lightgcn:
    - "He et al., LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation, SIGIR 2020"
    - *recbole
  sasrec: ["Kang and McAuley, Self-Attentive Sequential Recommendation, ICDM 2018", *recbole]
  # The yes/no models are CoLLM's variants of their originals.
  collm-mf: &collm "CoLLM: Integrating Collaborative Embeddings into Large Language Models for Recommendation"
  collm-din: *collm
  icl: *collm
  personprompt: *collm
  prompt4nr: ["Prompt Learning for News Recommendation, SIGIR 2023", *collm]
  tallrec:
    - >-
      Bao et al., TALLRec: An Effective and Efficient Tuning Framework to Align Large Language Model
      with Recommendation, 2023
    - *collm
  binllm: &binllm Text-like Encoding of Collaborative Information in Large Language Models for Recommendation
  binllm-hash: *binllm
  bigrec: A Bi-Step Grounding Paradigm for Large Language Models in Recommendation Systems
  d3: "Decoding Matters: Addressing Amplification Bias and Homogeneity Issue for LLM-based Recommendation"
  lc-rec: Adapting Large Language Models by Integrating Collaborative Semantics for Recommendation
  llm-topn: *memorization
split:
  collm: *collm
  file-order: *memorization
  global-time: *leakage
# By the start of a hub id.
backbone:
  EleutherAI/pythia-: >-
    Biderman et al., Pythia: A Suite for Analyzing Large Language Models Across Training and
    Scaling, 2023
  Qwen/Qwen2.5-: Qwen2.5 Technical Report
  lmsys/vicuna-: "Chiang et al., Vicuna: An Open-Source Chatbot Impressing GPT-4 with 90%* ChatGPT Quality, 2023"
  meta-llama/Llama-3: The Llama 3 Herd of Models
dataset:
  ml-100k: &movielens "Harper and Konstan, The MovieLens Datasets: History and Context, TiiS 2015"
  ml-1m: *movielens
  ml-latest: *movielens
  # By edition.
  amazon-beauty: &amazon
    2014: McAuley et al., Image-based Recommendations on Styles and Substitutes
    2018: Ni, Li and McAuley, Justifying Recommendations using Distantly-Labeled Reviews and Fine-Grained Aspects
    2023: Hou et al., Bridging Language and Items for Retrieval and Recommendation
  amazon-book: *amazon
  amazon-sports: *amazon
  epinions: Massa and Avesani, Trust-aware Recommender Systems, RecSys 2007
  gowalla: "Cho, Myers and Leskovec, Friendship and Mobility: User Movement in Location-Based Social Networks, KDD 2011"
  lastfm: >-
    Cantador, Brusilovsky and Kuflik, Second Workshop on Information Heterogeneity and Fusion in
    Recommender Systems (HetRec 2011)
  mind: "Wu et al., MIND: A Large-scale Dataset for News Recommendation, ACL 2020"
# What a paper calls each data set.
names:
  amazon-beauty: Amazon Beauty
  amazon-book: Amazon Books
  amazon-sports: Amazon Sports and Outdoors
  epinions: Epinions
  gowalla: Gowalla
  lastfm: HetRec 2011 Last.fm
  mind: MIND
  ml-100k: MovieLens-100K
  ml-1m: MovieLens-1M
  ml-latest: MovieLens-latest

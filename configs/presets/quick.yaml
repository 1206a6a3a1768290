# A positive control for two CPU cores: a leak strong enough that a sound harness must find it.
# The defaults of the models and leaks (`recbench list`) are this preset's too.
format: 1
dataset: ml-100k
sample: {users: 100, items: 200, rows_per_user: 60}
history: {length: 2}
backbone: EleutherAI/pythia-14m

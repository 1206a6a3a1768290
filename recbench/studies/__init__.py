"""Studies: grids of evaluations and audits that share their stages, run on Dask and resume."""

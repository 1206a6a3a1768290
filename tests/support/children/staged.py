"""A plugin's `fit` as a stage, with none of an experiment around it."""

from dataclasses import replace

from recbench.cache.code import code_digest


def fit(plugin, stages, arm="clean"):
    """As an arm is run."""

    def make(folder):
        own = replace(stages, owner=arm + code_digest([plugin]))
        return {"x": plugin.fit(None, own, folder)}

    return stages.build("scores", make, inputs={"arm": arm}, code=[plugin])

"""However a plugin reaches its code, an edit gives the new value and a comment changes nothing."""

import importlib
import json
import os
import runpy
import sys
from pathlib import Path
from textwrap import dedent, indent

import pytest

from recbench.cache.code import changed_modules, code_digest, used_modules
from recbench.cache.stages import CHECKPOINT, NotCached, StageCache
from recbench.core import progress, registry
from support.children.staged import fit
from support.commands import python

PLUGIN = """
import functools, importlib, importlib.util, pathlib, runpy, sys
import recbench

LIB = pathlib.Path(__file__).parents[1] / "code"

def by_spec():
    spec = importlib.util.spec_from_file_location("anything", LIB / "helper.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module

{top}

@recbench.register("model", "mine")
class Mine(recbench.Model):
    def fit(self, stages, folder):
{body}
"""
ON_PATH = "sys.path.insert(0, str(LIB))\n"
BY_NAME = "importlib.import_module('hel' + 'per')"
WAYS = {
    "after sys.path.insert": ("", f"{ON_PATH}import helper\nreturn helper.X"),
    "on a path that is restored": ("", f"{ON_PATH}import helper\ndel sys.path[0]\nreturn helper.X"),
    "at the top": (f"{ON_PATH}from helper import X", "return X"),
    "import_module": (ON_PATH, f"return {BY_NAME}.X"),
    "import_module at the top": (f"{ON_PATH}X = {BY_NAME}.X", "return X"),
    "__import__": (ON_PATH, "return __import__('helper').X"),
    "through another": (ON_PATH, "return importlib.import_module('relay').X"),
    "by spec": ("", "return by_spec().X"),
    "by spec, once": ("by_spec = functools.cache(by_spec)", "return by_spec().X"),
    "by spec at the top": ("X = by_spec().X", "return X"),
    "runpy": ("", "return runpy.run_path(str(LIB / 'helper.py'))['X']"),
    "exec": ("", "exec((LIB / 'helper.py').read_text(), found := {})\nreturn found['X']"),
}


class Project:
    def __init__(self, root):
        self.root, self._path = root, list(sys.path)
        self.write("code/helper.py", "X = 1")
        self.write("code/relay.py", "from helper import X")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def plugin(self, top, body):
        self.write("plugins/mine.py", PLUGIN.format(top=top, body=indent(dedent(body), " " * 8)))

    def restart(self):
        """Forget what a new process would not know."""
        sys.path[:] = self._path
        importlib.invalidate_caches()
        for name, module in list(sys.modules.items()):
            may_be_ours = "." not in name or name.startswith("lib.")
            if may_be_ours and str(self.root) in str(getattr(module, "__file__", "")):
                del sys.modules[name]

    def arms(self, restart=True, root=None, **switches):
        """Each arm's value, and whether it came from the cache."""
        if restart:
            self.restart()
        plugin = registry.Registry(self.root / "plugins").get("model", "mine")
        stages = StageCache((root or self.root) / "stages", **switches)
        built = [fit(plugin, stages, arm) for arm in ("clean", "dirty")]
        return {(stage.facts["x"], stage.reused) for stage in built}

    def script(self, text):
        """Runs a script, and returns the value and the reuse of each of its `evaluate(Class)`."""
        self.write("script.py", f"import recbench\n{dedent(text)}")
        stages = StageCache(self.root / "stages")
        given = {"evaluate": lambda plugin: fit(plugin, stages)}
        with progress.showing(True):
            runpy.run_path(str(self.root / "script.py"), given, "__main__")
        return [(stage.facts["x"], stage.reused) for stage in stages.used if stage.name == "scores"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (project := Project(tmp_path))
    project.restart()


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_a_module_counts_however_it_is_loaded(project, capsys, way):
    project.plugin(*WAYS[way])
    assert project.arms() == {(1, False)}
    assert project.arms(restart=False) == project.arms() == {(1, True)}
    project.write("code/helper.py", '"""Words."""\n\nX = 1  # More words.')
    project.write("plugins/other.py", "import _its_helper")
    project.write("plugins/_its_helper.py", "Y = 1")
    assert project.arms() == {(1, True)}
    project.write("code/helper.py", "X = 2")
    with pytest.raises(NotCached):
        project.arms(may_build=False)
    with progress.showing(True):
        assert project.arms() == {(2, False)}
    said = "the stage 'scores' is built again, for changes to helper.py\n"
    assert capsys.readouterr().err == said * 2
    project.write("plugins/_its_helper.py", "Y = 2")
    assert project.arms(may_build=False) == {(2, True)}
    project.write("code/helper.py", "X = 1")
    assert project.arms() == {(1, True)}


@pytest.mark.parametrize("top", ["import lib.net", "importlib.import_module('lib.net')"])
def test_a_packages_init_counts(project, top):
    project.write("code/lib/net.py", "")
    project.plugin(ON_PATH + top, "return sys.answer")
    for value in (1, 2):
        project.write("code/lib/__init__.py", f"import sys\nsys.answer = {value}")
        assert project.arms() == {(value, False)}
    del sys.answer


def test_a_folder_that_gains_an_init_counts(project):
    project.write("code/lib/net.py", "")
    project.plugin("", f"{ON_PATH}import lib.net\nreturn getattr(lib, 'X', 1)")
    assert project.arms() == {(1, False)}
    assert project.arms() == {(1, True)}
    project.write("code/lib/__init__.py", "X = 2")
    del sys.modules["lib"]
    assert project.arms() == {(2, False)}


@pytest.mark.parametrize("asking", [BY_NAME, "sys.modules['helper']"])
def test_a_module_that_a_script_has_loaded_is_recorded(project, asking):
    project.plugin("", f"return {asking}.X")
    for value, reused in [(1, False), (2, False), (2, True)]:
        project.write("code/helper.py", f"X = {value}")
        project.restart()
        sys.path.insert(0, str(project.root / "code"))
        importlib.import_module("helper")
        assert project.arms(restart=False) == {(value, reused)}


@pytest.mark.parametrize("imported", ["recbench, helper, relay", "helper, relay, recbench"])
def test_a_module_that_a_scripts_module_took_by_name_is_recorded(project, imported):
    project.write("code/relay.py", f"import importlib\nX = {BY_NAME}.X")
    project.plugin("import relay", "return relay.X")
    script = f"""
        import pathlib, sys
        root = pathlib.Path(sys.argv[1])
        sys.path[:0] = [str(root / "code"), sys.argv[2]]
        import {imported}
        from recbench.cache.stages import StageCache
        from recbench.core.registry import Registry
        from support.children.staged import fit
        stage = fit(Registry(root / "plugins").get("model", "mine"), StageCache(root / "stages"))
        print(stage.facts["x"], *stage.modules)
    """
    found = python(dedent(script), project.root, Path(__file__).parents[1]).split()
    assert found[0] == "1"
    assert f"file:{project.root / 'code/helper.py'}" in found


def test_old_code_that_still_runs_never_passes_for_the_edit(project):
    project.plugin(*WAYS["import_module"])
    sys.path.insert(0, str(project.root / "code"))
    importlib.import_module("helper")
    project.write("code/helper.py", "X = 2")
    assert project.arms(restart=False) == {(1, False)}
    assert project.arms() == {(2, False)}


def test_stale_bytecode_never_passes_for_the_edit(project, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    project.plugin(*WAYS["import_module"])
    for value, time, running in [(1, 1e9, 1), (2, 1e9, 1), (2, 1.1e9, 2)]:
        project.write("code/helper.py", f"X = {value}")
        os.utime(project.root / "code/helper.py", (time, time))
        assert project.arms() == {(running, False)}


def test_a_deleted_module_is_missed(project):
    project.plugin(*WAYS["import_module"])
    project.arms()
    (project.root / "code/helper.py").unlink()
    with pytest.raises(ModuleNotFoundError):
        project.arms()


def test_a_copy_of_a_plugin_uses_the_modules_beside_the_copy(project):
    project.plugin(*WAYS["by spec"])
    project.arms()
    copy = Project(project.root / "copy")
    copy.plugin(*WAYS["by spec"])
    copy.write("code/helper.py", "X = 2")
    assert copy.arms(root=project.root) == {(2, False)}


def test_a_name_that_now_leads_to_another_file_counts(project):
    project.plugin("", f"return {BY_NAME}.X")
    project.write("newer/helper.py", "X = 2")
    for value, folder in [(1, "code"), (2, "newer")]:
        project.restart()
        sys.path.insert(0, str(project.root / folder))
        assert project.arms(restart=False) == {(value, False)}


def test_nested_and_later_stages_follow_an_edit(project):
    project.write(
        "plugins/_first.py", f"import importlib\ndef make(_): return {{'x': {BY_NAME}.X}}"
    )
    project.write("plugins/_next.py", "def make(x, _): return {'x': 10 * x}")
    body = """
        first = stages.build("first", _first.make, shared=True)
        make = functools.partial(_next.make, first.facts["x"])
        shared = stages.build("shared", make, inputs={"first": first.key}, shared=True)
        return shared.facts["x"] + stages.build("own", make).facts["x"]
    """
    project.plugin(f"{ON_PATH}import _first, _next", body)
    assert project.arms() == {(20, False)}
    project.write("code/helper.py", "X = 2")
    assert project.arms() == {(40, False)}
    assert project.arms() == {(40, True)}


@pytest.mark.parametrize(("edit", "resumed"), [("X = 1  # Words.", "old"), ("X = 2", None)])
def test_a_checkpoint_is_resumed_only_by_the_code_that_wrote_it(project, edit, resumed):
    body = f"""
        x, checkpoint = {BY_NAME}.X, folder / "{CHECKPOINT}"
        if (LIB / "stopped").exists():
            return checkpoint.read_text() if checkpoint.exists() else None
        checkpoint.write_text("old")
        (LIB / "stopped").touch()
        raise KeyboardInterrupt
    """
    project.plugin(ON_PATH, body)
    with pytest.raises(KeyboardInterrupt):
        project.arms()
    project.write("code/helper.py", edit)
    assert project.arms() == {(resumed, False), (None, False)}


def test_a_manifest_holds_each_parts_digest_and_a_rebuild_names_the_change(project, capsys):
    for value in (1, 2):
        project.plugin("import rich", f"return {value}")
        with progress.showing(True):
            project.arms()
    assert capsys.readouterr().err.count("for changes to mine.py\n") == 2
    manifest = json.loads(next(project.root.glob("stages/scores/*/stage.json")).read_text())
    assert {"mine.py", "recbench.model", "rich", "torch", "Python"} <= manifest["code"].keys()


def test_docstrings_count_where_they_are_read(project):
    project.write("plugins/_reader.py", "def read(cls): return cls.__doc__")
    for words in ("first", "second"):
        project.plugin(
            f"import _reader\nclass Prompt:\n    '{words}'", "return _reader.read(Prompt)"
        )
        assert project.arms() == {(words, False)}


CLASS = "class Mine(recbench.Model):\n    def fit(self, stages, folder): return {}\n"


def in_block(head, value):
    return f"{head}:\n" + indent(CLASS.format(value) + "evaluate(Mine)\n", "    ")


@pytest.mark.parametrize(
    "script",
    [
        in_block("for x in (1, 2)", "x"),
        in_block("def run(x)", "x") + "run(1), run(2)",
        f"for x in (1, 2):\n    exec({CLASS!r}.format(x))\n    evaluate(Mine)",
        f"for x in (1, 2):\n    exec({CLASS!r}.format(x), own := {{'recbench': recbench}})\n"
        "    evaluate(own['Mine'])",
        "for x in (1, 2): evaluate(type('Mine', (recbench.Model,), {'fit': lambda *_: x}))",
        in_block("if True", 1) + in_block("if True", 2),
        CLASS.format("next(numbers)")
        + "numbers = (x for x in (1, 2))\nevaluate(Mine), evaluate(Mine)",
        CLASS.format("globals()['x']") + "for x in (1, 2): evaluate(Mine)",
    ],
    ids=["loop", "closure", "exec", "exec apart", "type", "twice", "generator", "globals"],
)
def test_a_class_that_no_key_can_see_is_never_reused(project, capsys, script):
    assert project.script(script) == [(1, False), (2, False)]
    (said,) = capsys.readouterr().err.splitlines()
    assert said.startswith("Mine ")
    assert said.endswith("so its results are never reused")
    assert project.script(script) == [(1, False), (2, False)]


@pytest.mark.parametrize(
    ("reads", "before", "change"),
    [
        ("X", "", "X = x"),
        ("config['x']", "config = {'names': {'a', 'b'}}", "config['x'] = x"),
        ("rate()", "def rate(): return X", "X = x"),
        ("rate()", "", "rate = [lambda: 1, lambda: 2][x - 1]"),
        ("Mine.x", "", "Mine.x = x"),
        ("int(X[0])", "import numpy", "X = numpy.full(2000, x)"),
        (
            "C.x",
            "import dataclasses\n@dataclasses.dataclass\nclass Config: x: int",
            "C = Config(x)",
        ),
        ("helper.X", "import helper", "helper.X = x"),
        ("stages.build('s', lambda _: {'x': X}, shared=True).facts['x']", "", "X = x"),
        ("fits.append(1) or X", "fits = []", "X = x; fits.clear()"),
    ],
)
def test_a_scripts_class_is_cached_by_the_values_that_it_reads(project, reads, before, change):
    sys.path.insert(0, str(project.root / "code"))
    script = f"{before}\n{CLASS.format(reads)}for x in (1, 2):\n    {change}\n"
    script += "    unread = open(__file__); unread.close(); evaluate(Mine); evaluate(Mine)"
    assert project.script(script) == [(1, False), (1, True), (2, False), (2, True)]
    assert project.script(f"# Words.\n{script}") == [(1, True), (1, True), (2, True), (2, True)]


def test_classes_that_a_plugin_file_generates_are_cached(project):
    factory = f"def make(x):\n{indent(CLASS.format('x'), '    ')}    return Mine\n"
    registering = "recbench.register('model', 'mine')(make(7))"
    project.write("plugins/mine.py", f"import recbench\n{factory}{registering}")
    assert project.arms() == {(7, False)}
    assert project.arms() == {(7, True)}


def test_a_variant_has_a_lasting_key():
    first, second = (registry.Registry().get("model", "recbole:NeuMF") for _ in range(2))
    assert code_digest([first]) == code_digest([second])


def test_a_cell_can_check_the_modules_that_its_plugins_used(project):
    project.plugin(*WAYS["import_module"])
    plugin = registry.Registry(project.root / "plugins").get("model", "mine")
    stage = fit(plugin, StageCache(project.root / "stages"))
    modules = json.loads(json.dumps(stage.modules))
    assert modules == used_modules([plugin])
    project.restart()
    assert not changed_modules(modules)
    project.write("code/helper.py", "X = 2")
    assert list(changed_modules(modules)) == [f"file:{project.root / 'code/helper.py'}"]

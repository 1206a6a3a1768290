"""Every plugin that the manual prints is the example package's, or else passes `check`."""

import re
from pathlib import Path

import pytest

from recbench.testing import check

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    file.read_text(encoding="utf-8")
    for file in (ROOT / "plugins/example/recbench_example").glob("*.py")
}
PLUGINS = {
    re.search(r'register\("\w+", "(.+?)"\)', code)[1]: code
    for page in sorted((ROOT / "docs/plugins").glob("*.md"))
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
}
COPIED = ("next-title", "novelty", "zlib")


@pytest.mark.parametrize("name", COPIED)
def test_a_copied_plugin_is_still_the_examples(name):
    assert PLUGINS[name] in EXAMPLES


@pytest.mark.parametrize("name", sorted(PLUGINS.keys() - COPIED))
def test_any_other_plugin_keeps_the_contract(name, tmp_path):
    (tmp_path / "from_the_manual.py").write_text(PLUGINS[name], encoding="utf-8")
    assert check(name, plugins=tmp_path)

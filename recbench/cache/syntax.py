"""What a key needs to know of one module, read from its syntax tree without running it."""

import ast
import hashlib
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name

_DOCSTRING_READERS = {"__doc__", "getdoc", "model_json_schema"}
_REPEATED = (ast.For, ast.While, ast.FunctionDef, ast.AsyncFunctionDef)


class Syntax:
    """Comments, layout and docstrings are not in `digest`, unless the module reads docstrings."""

    def __init__(self, text: bytes, package: str) -> None:
        self.imports: set[str] = set()
        """Dotted names that it imports or uses, in functions too. `a.*` is all that `a` holds."""
        self.bound: defaultdict[str, set[str]] = defaultdict(set)
        """What each imported name stands for."""
        self.names: set[str] = set()
        self.docstrings: list[str] = []
        self.classes: Counter[str] = Counter()
        """How often each class may be defined. A loop or a function counts as twice."""
        self._package, self._chains, self._tokens = package, set[str](), list[object]()
        try:
            self._visit(ast.parse(text), 1)
        except (SyntaxError, ValueError, RecursionError):
            self._tokens = [text]
        for name, _, rest in (chain.partition(".") for chain in self._chains):
            self.imports.update(f"{target}.{rest}" for target in self.bound.get(name, ()))
        self.reads_docstrings = bool(self.names & _DOCSTRING_READERS)
        counted = [self._tokens, self.docstrings if self.reads_docstrings else []]
        self.digest = hashlib.sha256(ascii(counted).encode()).hexdigest()
        del self._tokens

    def _visit(self, node: object, times: int, used: str = "*") -> None:
        """`ast.dump` and the search for imports in one pass, which takes a third of the time."""
        if isinstance(node, list):
            for each in node:
                self._visit(each, times)
            self._tokens.append("]")
        elif not isinstance(node, ast.AST):
            self._tokens.append(node)
        elif isinstance(node, ast.Attribute):
            self._tokens += ["Attribute", node.attr]
            self.names.add(node.attr)
            self._visit(node.value, times, f"{node.attr}.{used}")
        elif isinstance(node, ast.Name):
            self._tokens += ["Name", node.id]
            self.names.add(node.id)
            self._chains.add(f"{node.id}.{used}")
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            self.docstrings.append(str(node.value.value))
        elif isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
            self._visit(node.orelse, times)
        else:
            self._note(node, times)
            self._tokens.append(type(node).__name__)
            for field in node._fields:
                self._visit(getattr(node, field), 2 if isinstance(node, _REPEATED) else times)

    def _note(self, node: ast.AST, times: int) -> None:
        if isinstance(node, ast.ClassDef):
            self.classes[node.name] += times
        elif isinstance(node, ast.Constant) and node.value in _DOCSTRING_READERS:
            self.names.add(str(node.value))
        elif isinstance(node, ast.Import):
            for alias in node.names:
                self.imports.add(alias.name)
                top = alias.name.partition(".")[0]
                self.bound[alias.asname or top].add(alias.name if alias.asname else top)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), self._package)
                for alias in node.names:
                    self.imports.add(f"{module}.{alias.name}")
                    self.bound[alias.asname or alias.name].add(f"{module}.{alias.name}")


parse = cache(Syntax)

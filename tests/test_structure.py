"""Rules of the layout that the linters do not check."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

SOURCES = sorted((Path(__file__).parents[1] / "vad").rglob("*.py"))


def test_no_package_has_over_20_modules():
    sizes = Counter(path.parent for path in SOURCES)
    assert sizes and not {package: size for package, size in sizes.items() if size > 20}


def test_no_two_public_classes_share_a_name():
    nodes = (node for path in SOURCES for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert names and not [name for name, uses in names.items() if uses > 1 and name[0] != "_"]


def test_no_imports_form_a_circle_even_for_type_checking():
    graph = grimp.build_graph("vad", cache_dir=None)
    modules = graph.modules - {"vad"}  # It names the commands, which load on first use.
    imports = {module: graph.find_modules_directly_imported_by(module) for module in modules}
    TopologicalSorter(imports).prepare()  # Raises CycleError, which names the circle.

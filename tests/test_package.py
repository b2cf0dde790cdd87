"""What holds for the source as a whole."""

import ast
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import ddray

SOURCES = {path: ast.parse(path.read_text()) for path in Path(ddray.__file__).parent.rglob("*.py")}


def test_no_two_classes_or_aliases_share_a_name():
    nodes = [node for tree in SOURCES.values() for node in tree.body]
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    names += [node.name.id for node in nodes if isinstance(node, ast.TypeAlias)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_rays_only_private_part_in_use_is_the_loopback_switch():
    imports = [node for tree in SOURCES.values() for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = {f"{node.module}.{each.name}" for node in imports for each in node.names}
    assert {name for name in names if re.match(r"ray\b.*\._", name)} == {"ray._private.ray_constants"}


def test_public_functions_document_their_arguments():
    functions = [each for name in ddray.__all__ if inspect.isfunction(each := getattr(ddray, name))]
    assert len(functions) > 10
    for function in functions:
        assert set(inspect.signature(function).parameters) == set(re.findall(r"(?m)^ +\**(\w+): ", function.__doc__))


def test_a_type_checker_sees_the_public_names(tmp_path):
    (tmp_path / "user.py").write_text(
        'import ddray\nreveal_type(ddray.predict("m", "v").labels)\nddray.train(1, "m")\n'
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "user.py"]
    output = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1]).stdout
    assert re.search(r'Revealed type is "(builtins.)?list\[(builtins.)?str\]"', output), output
    assert 'Argument 1 to "train" has incompatible type "int"' in output

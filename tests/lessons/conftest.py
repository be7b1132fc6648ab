"""Run the lessons' cells in this process, leaving out those that train."""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def read_untrained(name):
    (path,) = [path for path in NOTEBOOKS if path.name.startswith(name)]
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [c for c in notebook.cells if "training" not in c.metadata.get("tags", [])]
    return notebook


def run_cell(source, namespace):
    """Return the value of the cell's last line, as a notebook would show it."""
    tree = ast.parse(source)
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<cell>", "exec"), namespace)
    return last and eval(compile(ast.Expression(last), "<cell>", "eval"), namespace)


@dataclass
class Lesson:
    cells: list
    namespace: dict
    shown: dict

    def run(self, *sources):
        """Run more cells, without disturbing the lesson's own names."""
        namespace = dict(self.namespace)
        return [run_cell(source, namespace) for source in sources][-1]


def run_lesson(name):
    lesson = Lesson(read_untrained(name).cells, {"__name__": "__main__"}, {})
    for cell in lesson.cells:
        if cell.cell_type == "code":
            lines = [line for line in cell.source.splitlines() if not line.startswith("%")]
            lesson.shown[cell.id] = run_cell("\n".join(lines) or "pass", lesson.namespace)
    return lesson


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture(scope="session")
def finished_lessons():
    return cache(run_lesson)


@pytest.fixture
def lesson(path, finished_lessons):
    return finished_lessons(path.stem)


@pytest.fixture(name="run_lesson")
def run_lesson_fixture():
    return run_lesson


@pytest.fixture(name="read_untrained")
def read_untrained_fixture():
    return read_untrained

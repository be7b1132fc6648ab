"""Small notebooks, and records like those that kit.compare leaves in an output."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook


def write_notebook(path, *sources, parameters='quick = False\ndevice = "auto"'):
    """Cell 1 is text, cell 2 the parameters, and ``sources`` are cells 3 and on."""
    cells = [
        new_markdown_cell("# A notebook"),
        new_code_cell(parameters or "", metadata={"tags": ["parameters"] if parameters else []}),
        *map(new_code_cell, sources),
    ]
    kernelspec = {"name": "not-registered", "display_name": "Elsewhere", "language": "python"}
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), path)
    return str(path)


def comparison_record(final, title="Delay", steps=1000):
    arm = {
        "seeds": list(range(len(final))),
        "final": list(final),
        "steps": [steps / 2, steps],
        "returns": [[None, value] for value in final],
    }
    return {
        "format": 1,
        "title": title,
        "algo": "ppo",
        "device": "cpu",
        "references": {"random": 20.0},
        "arms": {"stack": arm},
    }

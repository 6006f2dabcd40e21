from pathlib import Path

import nbclient
import nbformat
import pytest

pytestmark = pytest.mark.usefixtures("unoptimised")

SMALL = 'SEEDS, SIZE, VIEWS, MODELS = 2, {"updates": 4, "episodes": 16}, ["position"], ["rfm"]'


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")), ids=lambda p: p.stem
)
@pytest.mark.slow
def test_a_notebook_runs_at_a_small_size(path):
    notebook = nbformat.read(path, as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source = SMALL
    nbclient.execute(notebook, timeout=300)
    shown = [
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        for kind in output.get("data", ())
    ]
    assert "image/png" in shown
    assert "from jaxmsg." not in path.read_text()

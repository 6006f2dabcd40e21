"""Draw the README's picture: python experiments/readme_picture.py"""

import tempfile
from pathlib import Path

import jaxmsg

with tempfile.TemporaryDirectory() as folder:
    results = jaxmsg.train("reaching-goals", ["sgoc", "direct"], seeds=16, out=folder)
    print(results)
    figure = results.plot(["sender_return", "receiver_regret"])
    figure.savefig(Path(__file__).parents[1] / "docs" / "optimum.png", dpi=90)

"""Draw the README's picture: python experiments/readme_picture.py"""

from pathlib import Path

import jaxmsg

results = jaxmsg.train("reaching-goals", ["sgoc", "direct"], seeds=16)
print(results, results.path, sep="\n")
figure = results.plot(["sender_return", "receiver_regret"])
figure.savefig(Path(__file__).parents[1] / "docs" / "optimum.png", dpi=90)

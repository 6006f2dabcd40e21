"""Train and report experiments: python experiments/run.py [NAME ...], or all of them with no name.

Each goes to runs/experiments/NAME. One that was stopped is resumed; one that is finished is kept.
"""

import argparse
from pathlib import Path

import jaxmsg

CONFIGS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.toml"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CONFIGS))
    names = parser.parse_args().names or list(CONFIGS)
    if strangers := [name for name in names if name not in CONFIGS]:
        parser.error(f"unknown experiment {strangers[0]}; choose from {', '.join(CONFIGS)}")
    for name in names:
        out = Path("runs/experiments") / name
        begun = (out / "config.json").exists()
        results = jaxmsg.resume(out) if begun else jaxmsg.train(config=CONFIGS[name], out=out)
        print(f"\n{name}\n{results}\n{jaxmsg.report(results)}\n", flush=True)


if __name__ == "__main__":
    main()

"""Every `sh` and `python` block of the manual runs, cut down to a few updates of two seeds."""

import re
import shlex
from pathlib import Path

import pytest

import jaxmsg
from jaxmsg.api import request
from jaxmsg.cli.main import main

pytestmark = pytest.mark.usefixtures("unoptimised")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def briefly(monkeypatch):
    plan = request.plan

    def brief_plan(asked, spec):
        asked.set, asked.seeds = asked.set | {"updates": 2}, 2
        asked.set |= {"scoring_episodes": 32, "evaluations": 1}
        return plan(asked, spec)

    monkeypatch.setattr(request, "plan", brief_plan)
    for name in ("examples", "experiments"):
        Path(name).symlink_to(ROOT / name)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, briefly, capsys):
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        commands = re.findall(r"^jaxmsg (.*)", code.replace("\\\n", ""), re.MULTILINE)
        for command in commands if language == "sh" else ():
            assert main(shlex.split(command, comments=True)) == 0, capsys.readouterr().err


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"`(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert set(dir(jaxmsg)) <= set(listed)
    # A dataclass with no docstring is given its signature.
    assert not [
        name for name in dir(jaxmsg) if (getattr(jaxmsg, name).__doc__ or f"{name}(").startswith(f"{name}(")
    ]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    text = re.sub(r"\$\$.*?\$\$|\$[^$\n]*\$", "", page.read_text())  # formulas have brackets too
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]

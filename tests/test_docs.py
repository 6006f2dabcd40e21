"""Every `sh` and `python` block of the manual runs, cut down to a few updates of two seeds."""

import re
import shlex
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, briefly, capsys):
    text, names = page.read_text(), {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        for command in re.findall(r"^jaxmsg (.*)", code.replace("\\\n", ""), re.MULTILINE) * (
            language == "sh"
        ):
            assert main(shlex.split(command, comments=True)) == 0, capsys.readouterr().err
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]

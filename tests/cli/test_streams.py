import io
import json
import os
import sys
from pathlib import Path

import pytest

import jaxmsg
from jaxmsg.cli.main import main


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with io.TextIOWrapper(open(writing, "wb", buffering=0), write_through=True) as stream:
        yield stream


@pytest.mark.slow
def test_training_goes_on_when_nobody_reads(closed_pipe, monkeypatch, letter_sweep):
    monkeypatch.setattr(sys, "stdout", closed_pipe)
    monkeypatch.setattr(sys, "stderr", closed_pipe)
    assert len(jaxmsg.train("recommendation-letter", seeds=2, out="python").summary) == 2
    assert main(["train", "recommendation-letter", "--seeds=2", "--out=shell"]) == 0
    assert len(jaxmsg.load("shell").summary) == 2


def test_an_error_keeps_its_status_when_nobody_reads(closed_pipe, monkeypatch):
    monkeypatch.setattr(sys, "stderr", closed_pipe)
    assert main(["trian"]) == 2


def test_names_that_the_console_cannot_show_are_escaped(prosecutor, monkeypatch):
    Path("game.json").write_text(json.dumps(prosecutor | {"states": ["café", "да"]}))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "cp1252"))
    assert main(["solve", "game.json"]) == 0
    assert "café".encode("cp1252") in shown.getvalue()
    assert rb"\u0434\u0430" in shown.getvalue()

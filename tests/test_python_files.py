import importlib
import os
import sys
from pathlib import Path

import pytest

from jaxmsg import InputError
from jaxmsg.presets.python_files import defined_in, python_source
from jaxmsg.results.manifest import Source


@pytest.fixture(autouse=True)
def with_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        os.utime(name, (1e9, 1e9))  # as after a quick edit, which bytecode does not notice


def loaded(text="own/shop.py:PRICE"):
    return defined_in(python_source(text))


@pytest.mark.parametrize(
    ("script", "edited", "others"),
    [
        ("from prices import PRICE", "prices.py", {}),
        ("from offers import PRICE", "prices.py", {"own/offers.py": "from prices import *"}),
        (
            "from stock import PRICE",
            "stock/prices.py",
            {"own/stock/__init__.py": "from .prices import PRICE"},
        ),
        ("from shelf import prices; PRICE = prices.PRICE", "shelf/prices.py", {}),
        ("PRICE = __import__('pri' + 'ces').PRICE", "prices.py", {}),
    ],
)
def test_an_edited_import_is_refused_by_an_old_run_and_seen_by_a_new_one(script, edited, others):
    write({"own/shop.py": script, f"own/{edited}": "PRICE = 1", "own/unused.py": "", **others})
    saved = Source.model_validate_json(python_source("own/shop.py:PRICE").model_dump_json())
    write({"own/unused.py": "# edited"})
    assert defined_in(saved) == 1
    write({f"own/{edited}": "PRICE = 2"})
    with pytest.raises(InputError, match=f"{edited} has changed since training"):
        defined_in(saved)
    assert loaded() == 2
    assert defined_in(Source(**saved.model_dump(exclude={"imports"}))) == 2  # a folder with no such record
    write({f"own/{edited}": "PRICE = 1"})
    assert defined_in(saved) == 1


def test_an_import_inside_a_function_is_recorded_and_a_library_is_not():
    write({"own/shop.py": "import json, numpy, jaxmsg\ndef price():\n import prices", "own/prices.py": ""})
    assert list(python_source("own/shop.py:price").imports) == ["prices.py"]


def test_each_folder_has_its_own_neighbours():
    for price, folder in enumerate(("north", "south")):
        write({f"{folder}/shop.py": "from prices import PRICE", f"{folder}/prices.py": f"PRICE = {price}"})
    assert [loaded(f"{folder}/shop.py:PRICE") for folder in ("north", "south", "north")] == [0, 1, 0]


def test_a_neighbour_that_a_notebook_imported_earlier_is_read_again(monkeypatch):
    write({"own/shop.py": "from tariffs import PRICE", "own/tariffs.py": "PRICE = 1"})
    monkeypatch.syspath_prepend(Path("own").resolve())
    assert importlib.import_module("tariffs").PRICE == 1
    write({"own/tariffs.py": "PRICE = 2"})
    assert loaded() == 2


def test_a_game_and_a_method_share_their_neighbours_classes():
    write({"game.py": "from kinds import Coin", "method.py": "from kinds import Coin"})
    write({"kinds.py": "class Coin: pass"})
    assert loaded("game.py:Coin") is loaded("method.py:Coin") is loaded("game.py:Coin")

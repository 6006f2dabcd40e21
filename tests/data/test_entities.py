import numpy as np
import pytest

import jaxmsg
from jaxmsg.data.entities import read_entities

TABLE = "x,label,y\n1,cat,2\n3,cat,4\n5,dog,6\n7,dog,8\n"


def test_a_table_as_people_save_it_equals_the_arrays(tmp_path):
    np.savez("clean.npz", features=np.arange(1, 9).reshape(4, 2), labels=["cat", "cat", "dog", "dog"])
    indexed = "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(TABLE.splitlines()))
    saved = {
        "a.csv": TABLE,
        "b.CSV": "\ufeff" + TABLE.replace("label", " Label").replace("\n", "\r\n\r\n"),
        "c.csv": indexed,
    }
    expected = read_entities("clean.npz")[1]
    assert (expected.classes, expected.held_out.sum()) == (("cat", "dog"), 2)
    for name, text in saved.items():
        (tmp_path / name).write_bytes(text.encode())
        assert read_entities(name)[1].checksum == expected.checksum


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("label", "kind"), "one column called label"),
        (TABLE.replace("6", "six"), "example 3"),
        (TABLE.replace("6", "nan"), "example 3 has a missing"),
        (TABLE + "1,owl,1\n", "the class 'owl' needs"),
        (TABLE.replace("1,cat", "1,Cat"), "only in case"),
        (TABLE.replace("dog", "cat"), "too few classes"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_written(tmp_path, text, cause):
    (tmp_path / "things.csv").write_text(text)
    with pytest.raises(jaxmsg.InputError, match=f"things.csv.*{cause}"):
        jaxmsg.train("referential", set={"game.data": "things.csv"}, out="run")
    assert not (tmp_path / "run").exists()


@pytest.fixture
def digits(tmp_path, write_idx):
    for split, suffix in (("train", ".gz"), ("T10K", "")):
        images = np.random.default_rng(len(split)).integers(256, size=(20, 28, 28))
        write_idx(tmp_path / f"idx/{split}-images-idx3-ubyte{suffix}", images)
        write_idx(tmp_path / f"idx/{split}-labels.idx1-ubyte{suffix}", np.arange(20) % 10)
    return tmp_path / "idx"


def test_an_idx_folder_holds_out_its_test_files(digits):
    examples = read_entities(str(digits))[1]
    assert examples.rows.shape == (40, 784)
    assert examples.held_out.tolist() == [False] * 20 + [True] * 20


def test_a_missing_or_damaged_idx_folder_says_what_is_expected(digits):
    def refused(folder, cause):
        with pytest.raises(jaxmsg.InputError, match=cause):
            jaxmsg.train("colour-digit", set={"game.data": folder})

    refused("nowhere", "nowhere is not a folder; an IDX folder holds train-images")
    packed = digits / "train-images-idx3-ubyte.gz"
    packed.write_bytes(packed.read_bytes()[:500])
    refused(digits, "train-images-idx3-ubyte.gz is damaged: expected a whole IDX file")
    packed.unlink()
    refused(digits, "has no train-images file")


def test_a_run_refuses_data_that_has_changed(tmp_path):
    (tmp_path / "things.csv").write_text(TABLE)
    keys = {"game.data": "things.csv", "game.agents": 1, "updates": 2}
    results = jaxmsg.train("referential", seeds=1, set=keys, progress=False)
    (tmp_path / "things.csv").write_text(TABLE.replace("8", "9"))
    with pytest.raises(jaxmsg.InputError, match="not the data that this run was trained on"):
        jaxmsg.restore(results)

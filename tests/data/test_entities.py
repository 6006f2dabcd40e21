import numpy as np
import pandas as pd
import pytest

import jaxmsg
from jaxmsg.data.entities import read_entities
from jaxmsg.data.examples import Examples
from jaxmsg.games.referential import Referential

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
        ("Pets, by size\n\n" + TABLE, "the header is on line 3; delete the title"),
        (TABLE.replace(",", ";"), "separated by semicolons"),
        (TABLE.replace(",", "\t"), "separated by tabs"),
        (TABLE.replace("6", "60%"), "line 4, has '60%' in the column 'y': write a percentage as"),
        (TABLE.replace("6", '"6,5"'), "decimal point"),
        (TABLE.replace("6", ""), "line 4.*a value is missing"),
        (TABLE.replace("6", "1e39"), "example 3 has a missing or infinite"),
        (TABLE.replace("6", "6,0"), "line 4 has 4 columns"),
        (TABLE.replace("5,dog", "5,"), "line 4 has no label"),
        (TABLE.replace("cat", "1.1").replace("dog", "1.10"), "'1.1' and '1.10' are the same number"),
        ("name,label\nTom,cat\nRex,dog", "the column 'name' holds text"),
        ("id,label\n1,cat\n2,dog", "no features"),
        ("shape_id,label\n1,cat\n1,dog", "'shape_id' is named like an identifier, but its values repeat"),
        ("x,held_out,label\n1,2,cat\n1,0,dog", "line 2.*'held_out': write 1 or true"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_written(tmp_path, text, cause):
    (tmp_path / "things.csv").write_text(text)
    with pytest.raises(jaxmsg.InputError, match=f"things.csv.*{cause}"):
        jaxmsg.train("referential", set={"game.data": "things.csv"}, out="run")
    assert not (tmp_path / "run").exists()


@pytest.fixture
def birds():
    sizes = np.random.default_rng(0).normal(size=(40, 2)).round(2)
    return pd.DataFrame({"beak": sizes[:, 0], "wing": sizes[:, 1], "label": np.repeat([1, 2], 20)})


def entities(frame):
    frame.to_csv("birds.csv", index=False)
    return read_entities("birds.csv")[1]


@pytest.mark.parametrize("name", ["id", "ID", "Unnamed: 0", "index", "bird_id", "ImageId", "No.", "#", "row"])
def test_an_identifier_is_no_feature(birds, name):
    for values in (range(40), [f"bird-{7 * row}" for row in range(40)]):
        assert entities(birds.assign(**{name: values})).checksum == entities(birds).checksum


@pytest.mark.parametrize(
    "values",
    [np.arange(40), 9000 - np.arange(40) ** 2, np.arange(40) * 7 % 41, np.arange(40) % 20],
    ids=["counting", "with gaps", "shuffled", "within each class"],
)
def test_a_counter_by_another_name_is_refused(birds, values):
    with pytest.raises(jaxmsg.InputError, match="'ring' looks like a row counter"):
        entities(birds.assign(ring=values))


def test_features_that_resemble_identifiers_are_kept(birds):
    grams = np.random.default_rng(0).choice(5000, 40, replace=False)
    frame = birds.assign(grams=grams, row=np.arange(40) % 3, index=birds["beak"] + 1.5, width=birds["wing"])
    np.testing.assert_array_equal(entities(frame).rows, frame.drop(columns="label").astype(np.float32))


@pytest.mark.parametrize("kind", [bool, int])
def test_a_held_out_column_is_the_split(birds, kind):
    held_out = np.arange(40) % 2 == 0
    examples = entities(birds.assign(held_out=held_out.astype(kind)))
    assert (examples.rows.shape, examples.held_out.tolist()) == ((40, 2), held_out.tolist())


def test_1_and_1_point_0_are_one_class(birds):
    clean, labels = entities(birds), np.repeat(["1", "1.0", "2.00", "2"], 10)
    np.savez("birds.npz", features=clean.rows, labels=labels)
    for examples in (entities(birds.assign(label=labels)), read_entities("birds.npz")[1]):
        assert (examples.classes, examples.checksum) == (("1", "2"), clean.checksum)
    np.savez("birds.npz", features=clean.rows, labels=np.repeat([1, np.nan], 20))
    with pytest.raises(jaxmsg.InputError, match="example 21 has no label"):
        read_entities("birds.npz")


def test_a_run_that_was_trained_on_an_identifier_gets_its_data_back(birds):
    entities(frame := birds.assign(id=range(40)))
    then = Examples.of(frame.drop(columns="label").to_numpy(np.float32), frame["label"])
    assert Referential(data="birds.csv", checksum=then.checksum).loaded().rows.shape == (40, 3)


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


@pytest.mark.slow
def test_a_run_refuses_data_that_has_changed(tmp_path):
    (tmp_path / "things.csv").write_text(TABLE)
    keys = {"game.data": "things.csv", "game.agents": 1, "updates": 2}
    results = jaxmsg.train("referential", seeds=1, set=keys, progress=False)
    (tmp_path / "things.csv").write_text(TABLE.replace("8", "9"))
    with pytest.raises(jaxmsg.InputError, match="not the data that this run was trained on"):
        jaxmsg.restore(results)

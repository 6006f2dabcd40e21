import pickle

import jax
import pandas as pd
import pytest

import jaxmsg


@pytest.fixture
def in_64_bits():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def test_results_are_the_32_bit_ones_and_the_mode_stays_on(letter_sweep, in_64_bits):
    keys = {"obedience.threshold": 0.05}
    results = jaxmsg.train("recommendation-letter", seeds=2, set=keys, progress=False)
    columns = list(results.config.reported)
    pd.testing.assert_frame_equal(
        results.summary[columns], letter_sweep.summary[columns][:2], check_exact=True
    )
    assert max(leaf.dtype.itemsize for leaf in jax.tree.leaves(jaxmsg.restore(results)[1])) == 4
    with pytest.raises(jaxmsg.InputError):
        jaxmsg.solve("levers")
    assert jax.numpy.zeros(()).dtype == "float64"


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(jaxmsg.train)) is jaxmsg.train

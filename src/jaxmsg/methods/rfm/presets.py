"""The named methods."""

from jaxmsg.methods.method import Method
from jaxmsg.methods.rfm.a2c import A2CTrainer, AugmentedTrainer
from jaxmsg.methods.rfm.predictor import PredictorTrainer

_PREDICTORS = {
    "rfm": "predict a team with a recurrent graph network",
    "feed-forward": "the same with no memory",
    "no-relation": "the same with no edges",
    "mlp-lstm": "an LSTM over all features at once",
    "vain": "attention over the entities",
    "nri": "a graph network that infers each edge's type",
}
METHODS = {
    "a2c": Method("independent actor-critics", A2CTrainer),
    "rfm-a2c": Method("actor-critics that read their own RFM's predictions", AugmentedTrainer),
    **{
        kind: Method(summary, PredictorTrainer, {"model.kind": kind}) for kind, summary in _PREDICTORS.items()
    },
}

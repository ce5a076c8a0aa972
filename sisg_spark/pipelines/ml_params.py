"""The params of the stages, which derive from the training settings.

A setting that MLlib's Word2Vec has too takes MLlib's name. The others are in camelCase.
"""

from typing import Any, ClassVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasInputCol,
    HasLabelCol,
    HasOutputCol,
    HasPredictionCol,
    HasProbabilityCol,
)

from sisg_spark.settings import CLASSIFIER, MODEL, ONLY_FOR_VECTORS, RULES, WORKERS, Settings

_MLLIB_NAMES = {
    "dim": "vectorSize",
    "window": "windowSize",
    "epochs": "maxIter",
    "lr": "stepSize",
    "workers": "numPartitions",
}
_MLLIB_DEFAULTS: dict[str, Any] = {"dim": 100, "epochs": 1, "lr": 0.025}
_CONVERTERS = {
    int: TypeConverters.toInt,
    float: TypeConverters.toFloat,
    bool: TypeConverters.toBoolean,
    str: TypeConverters.toString,
}


def _param_name(setting: str) -> str:
    if setting in _MLLIB_NAMES:
        return _MLLIB_NAMES[setting]
    first, *rest = setting.split("_")
    return first + "".join(word.title() for word in rest)


def _params_for(*groups: str, without: tuple[str, ...] = ()) -> dict[str, str]:
    """Return the setting behind each param. The input has none, since fit() gets a DataFrame."""
    return {
        _param_name(setting): setting
        for setting, rule in RULES.items()
        if (rule.group in groups or setting == "work_dir") and setting not in without
    }


class StageParams(HasInputCol):
    """The params that an estimator and its model share.

    The end of this module adds a Param for each of SETTING_OF_PARAM, and all getters and setters.
    """

    SETTING_OF_PARAM: ClassVar[dict[str, str]]

    modelDir: "Param[str]" = Param(
        Params._dummy(),
        "modelDir",
        "A folder that every executor reaches, under which fit() keeps a model while it is in "
        "use. Default: Spark's checkpoint folder, or a temporary one on a local master.",
        TypeConverters.toString,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(modelDir=None)

    def setParams(self, **values: Any) -> Any:
        for name in values:
            if not self.hasParam(name):
                raise TypeError(f"{type(self).__name__} has no param {name!r}.")
        return self._set(**values)

    def _given(self) -> dict[str, Any]:
        """Return the settings of only those params that the user set.

        Training takes the others from the earlier model, or picks those that the corpus needs.
        """
        given = {}
        for param, setting in self.SETTING_OF_PARAM.items():
            if self.isSet(param):
                given[setting] = self.getOrDefault(param)

        # MLlib allows some values that the settings do not.
        if "seed" in given:
            given["seed"] = (given["seed"] or 0) % 2**63  # it may be None, or negative
        if "max_sentence_length" in given:
            longest = int(RULES["max_sentence_length"].most or 0)
            given["max_sentence_length"] = min(given["max_sentence_length"], longest)
        if given.get("min_count") == 0:
            given["min_count"] = 1
        return given


class Word2VecParams(StageParams, HasOutputCol):
    SETTING_OF_PARAM = _params_for(MODEL, WORKERS)

    pooling: "Param[str]" = Param(
        Params._dummy(),
        "pooling",
        "How transform() joins a text's vectors: mean, as MLlib does, or weighted.",
        TypeConverters.toString,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(pooling="mean")
        defaults = Settings(**_MLLIB_DEFAULTS)
        for param, setting in self.SETTING_OF_PARAM.items():
            self._setDefault(**{param: getattr(defaults, setting)})

    def _settings(self) -> Settings:
        given = self._given()
        starts_from_a_model = given.get("warm_start") or given.get("update")
        if not starts_from_a_model:
            given.setdefault("dim", _MLLIB_DEFAULTS["dim"])
        return Settings(**given)


class ClassifierParams(StageParams, HasLabelCol, HasPredictionCol, HasProbabilityCol):
    SETTING_OF_PARAM = _params_for(
        MODEL, CLASSIFIER, WORKERS, without=(*ONLY_FOR_VECTORS, "label", "supervised")
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**dict.fromkeys(self.SETTING_OF_PARAM))  # Training chooses them.


def _add_getter_and_setter(stage: type, param: str) -> None:
    """Add the methods that MLlib has for every param, such as getVectorSize and setVectorSize."""

    def getter(self: Params) -> Any:
        return self.getOrDefault(param)

    def setter(self: Params, value: Any) -> Any:
        return self._set(**{param: value})

    capitalised = param[0].upper() + param[1:]
    setattr(stage, f"get{capitalised}", getter)
    setattr(stage, f"set{capitalised}", setter)


def _declare_params(stage: type[StageParams], *others: str) -> None:
    for name, setting in stage.SETTING_OF_PARAM.items():
        rule = RULES[setting]
        setattr(stage, name, Param(Params._dummy(), name, rule.help, _CONVERTERS[rule.kind]))
    for name in [*stage.SETTING_OF_PARAM, "inputCol", "modelDir", *others]:
        _add_getter_and_setter(stage, name)


_declare_params(Word2VecParams, "outputCol", "pooling")
_declare_params(ClassifierParams, "labelCol", "predictionCol", "probabilityCol")

"""Which of the arguments of `fit` go to each base model, and to the splitter."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.wording import listed, quoted

OWNER = "NeymanPearsonClassifier"
TURN_ON_ROUTING = "sklearn.set_config(enable_metadata_routing=True)"


@dataclass(frozen=True)
class Routed:
    models: dict[str, dict[str, Any]]
    splitter: dict[str, Any]


def router_of(consumer: Any, models: dict[str, Any], cv: Any) -> Any:
    """`consumer` is the classifier or its request, and `models` are those that it will fit."""
    router = MetadataRouter(owner=OWNER).add_self_request(consumer)
    router.add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    for name, model in models.items():
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router.add(method_mapping=mapping, **{_route(name): model})
    return router


def route(
    models: dict[str, Any], cv: Any, *, sample_weight: Any, groups: Any, params: dict[str, Any]
) -> Routed:
    if not get_config()["enable_metadata_routing"]:
        return _without_routing(models, sample_weight, params)
    # The classifier uses these two itself, so nothing else has to ask for them.
    own = MetadataRequest(owner=OWNER)
    metadata = dict(params)
    for name, value in (("sample_weight", sample_weight), ("groups", groups)):
        own.fit.add_request(param=name, alias=True)
        if value is not None:
            metadata[name] = value
    asking = {name: _weighted_by_default(model) for name, model in models.items()}
    routed = process_routing(router_of(own, asking, cv), "fit", **metadata)
    return Routed(
        models={name: dict(routed[_route(name)]["fit"]) for name in models},
        splitter=dict(routed["splitter"]["split"]),
    )


def _route(name: str) -> str:
    """A model may itself be named "splitter"."""
    return f"estimator_{name}"


def _weighted_by_default(model: Any) -> Any:
    """A plain model that has not said whether it wants weights gets them, as with routing off."""
    request = get_routing_for_object(model)
    if not isinstance(request, MetadataRequest):
        return model
    unsaid = request.fit.requests.get("sample_weight") is None
    if unsaid and _weight_keyword(model):
        request.fit.add_request(param="sample_weight", alias=True)
    return request


def _without_routing(models: dict[str, Any], sample_weight: Any, params: dict[str, Any]) -> Routed:
    if params:
        raise RocfuseError(
            f"fit got {listed(map(quoted, sorted(params)))}, and takes only sample_weight and "
            f"groups. To pass more to a base model or the splitter, call {TURN_ON_ROUTING} and "
            "have that object request it."
        )
    given: dict[str, dict[str, Any]] = {name: {} for name in models}
    if sample_weight is None:
        return Routed(models=given, splitter={})
    for name, model in models.items():
        if keyword := _weight_keyword(model):
            given[name][keyword] = sample_weight
        else:
            warn(
                f"The base model {quoted(name)} takes no sample_weight, so it is fitted without. "
                "The weights still count when the outputs are combined."
            )
    return Routed(models=given, splitter={})


def _weight_keyword(model: Any) -> str | None:
    """The name under which `model.fit` takes weights. A pipeline's go to its last step."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return f"{step}__{keyword}" if keyword else None
    parameters = inspect.signature(model.fit).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return "sample_weight" if takes_any or "sample_weight" in parameters else None

"""Finding the layers that INT8 hurts most."""

from collections.abc import Callable, Collection, Mapping

from seld.model.agreement import Agreement

_HEADROOM = 0.9  # of the tolerance, since an engine rounds a little differently from PyTorch

Trial = Callable[[Collection[str]], Agreement]  # the agreement with these layers in INT8


def sensitivities(layers: Collection[str], trial: Trial) -> dict[str, Agreement]:
    """The agreement with each layer alone in INT8, worst first."""
    alone = {layer: trial([layer]) for layer in layers}
    return dict(sorted(alone.items(), key=lambda item: -item[1].excess("int8")))


def layers_to_spare(ranking: Mapping[str, Agreement], trial: Trial) -> list[str]:
    """The fewest of the worst layers to keep in float. Past half of them, the model would not be INT8."""
    layers = list(ranking)
    for count in range(1, len(layers) // 2):
        if trial(layers[count:]).excess("int8") <= _HEADROOM:
            return layers[:count]
    return layers[: len(layers) // 2]

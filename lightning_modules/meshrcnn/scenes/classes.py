"""Carries the layers that have outputs for each class over to another list of classes."""

from torch import Tensor

from oneview.terminal import say

# Each such layer's outputs for one class, and whether the background's come first.
_LAYERS = {
    "box_predictor.cls_score.": (1, True),
    "box_predictor.bbox_pred.": (4, True),
    "mask_predictor.mask_fcn_logits.": (1, True),
    "depth_head.layers.5.": (1, False),
}


def rearrange_classes(
    theirs: dict[str, Tensor], their_classes: list[str], ours: dict[str, Tensor], our_classes: list[str]
) -> dict[str, Tensor]:
    """Return `theirs` with the outputs of `our_classes`: their own for a class that both have, and else `ours`."""
    if their_classes == our_classes:
        return theirs
    if new := [name for name in our_classes if name not in their_classes]:
        say(f"These classes are new, and start afresh: {', '.join(new)}")
    shared = [(our_classes.index(name), their_classes.index(name)) for name in our_classes if name in their_classes]
    result = dict(theirs)
    for name in theirs.keys() & ours.keys():
        for layer, (outputs, has_background) in _LAYERS.items():
            if layer in name and theirs[name].shape[1:] == ours[name].shape[1:]:
                pairs = [(0, 0), *((to + 1, source + 1) for to, source in shared)] if has_background else shared
                result[name] = ours[name].clone()
                for to, source in pairs:
                    result[name].split(outputs)[to].copy_(theirs[name].split(outputs)[source])
    return result

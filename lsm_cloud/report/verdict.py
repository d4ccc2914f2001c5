"""What a study's held-out score allows one to say."""

from collections.abc import Mapping

# Below this, a map sorts ground too little better than chance to be of use, however sure the AUC.
LEAST_USEFUL_AUC = 0.55


def shows_skill(score: Mapping[str, float]) -> bool:
    """Tell whether the model sorts held-out ground usefully better than chance."""
    return score["auc_low"] > 0.5 and score["auc"] >= LEAST_USEFUL_AUC


def verdict(score: Mapping[str, float]) -> str:
    """Say in a sentence or two how well the model does."""
    figure = (
        f"AUC {score['auc']:.3f} on held-out ground "
        f"(95% interval {score['auc_low']:.2f} to {score['auc_high']:.2f})"
    )
    if not shows_skill(score):
        return f"This model shows no skill: {figure}, where chance gives 0.5. Do not use this map."
    return (
        f"{figure}. Slope alone gives {score['slope_only_auc']:.3f}, "
        f"and a random split of cells would claim {score['random_split_auc']:.3f}."
    )

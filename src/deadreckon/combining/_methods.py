"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("vote", "vote", "The answer that agrees most with the others.", "Wang et al. 2023"),
    Method("selector", "Selector", "The answer likeliest to be right, given who agrees with it."),
    Method("lens", "lens_log", "Each model's confidence, learned from all its layers.", "Guo 2025"),
    Method("router", "Router", "A model chosen by the prompt alone, by a linear variant.", "Ong et al. 2024"),
    Method("cascade", "Cascade", "Costlier models only while the answer is uncertain.", "Chen et al. 2023"),
    Method("gac", "gac", "Next-token probabilities, averaged over a joint vocabulary.", "Yu et al. 2024"),
    Method("safe", "safe", "One model drafts, and all decide where they disagree.", "Yun et al. 2025"),
    Method("blender", "blend", "Answers ranked in pairs, and the best fused by a prompt.", "Jiang et al. 2023"),
    Method("self_moa", "self_moa", "One model merges its own samples.", "Li et al. 2025"),
    Method("pedal", "pedal", "Greedy answers under different examples, then the most consistent.", "Prabhu 2024"),
)

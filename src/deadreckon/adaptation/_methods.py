"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("none", "Unchanged", "The model's own predictions."),
    Method(
        "prior",
        "PriorCorrection",
        "Reweight calibrated probabilities to the target's estimated mix of classes.",
        "Saerens, Latinne, Decaestecker 2002",
    ),
    Method("prototypes", "PrototypeRefinement", "Move each class's centre to where the target's rows lie."),
    Method("pooled", "PooledOpinions", "Weigh the model against two second opinions by a few labels."),
    Method(
        "adanpc",
        "AdaNPC",
        "Vote among the nearest rows of a memory that grows with confident target rows.",
        "Zhang et al. 2023",
    ),
    Method(
        "project_probe",
        "ProjectAndProbe",
        "Fit a few labels on orthogonal directions that predict the reference's.",
        "Chen, Lee, Setlur, Levine, Finn 2023",
    ),
    Method(
        "naive_bayes",
        "NaiveBayes",
        "A Gaussian naive Bayes head, which needs fewer labels than a logistic one.",
        "Zheng et al. 2023",
    ),
    Method(
        "teen",
        "TEEN",
        "Add classes from a few rows, leaning their prototypes on similar known classes.",
        "Wang, Zhou, Zhang, Zhan, Ye 2023",
    ),
    Method(
        "layer",
        "IntermediateLayer",
        "A linear head on the one layer that does best on the target's labels.",
        "Uselis, Oh 2025",
    ),
    Method("concatenated", "Concatenated", "A linear head on all representations side by side.", "Zhang, Bottou 2023"),
    Method(
        "gsr",
        "GSR",
        "Reweight reference rows so that a new head serves the worst group.",
        "Qiao, Wu, Wang, Koh, Low 2025",
    ),
    Method(
        "pisco",
        "PISCO",
        "A head on the directions that given changes of style leave alone.",
        "Ngweta, Maity, Gittens, Sun, Yurochkin 2023",
    ),
)

SAVED_METHODS = (*METHODS, Method("repair", "RepairedHead", "A head that was refitted to lean less on a shortcut."))
"""Every kind that an adapter's file can hold."""

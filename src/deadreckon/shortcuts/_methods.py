"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("hidden_attribute", "find_shortcuts", "A hidden attribute by EM, tested on held-out rows."),
    Method("failure_directions", "error_slice", "The direction from right to wrong in a class.", "Jain et al. 2023"),
    Method("domino", "error_slice", "A mixture over embeddings, labels and predictions.", "Eyuboglu et al. 2022"),
    Method("spotlight", "error_slice", "The ball of embeddings with the highest loss.", "d'Eon et al. 2022"),
    Method("balanced", "refit", "A softmax over groups of equal weight, with a boost for the small ones."),
    Method("dfr", "refit", "Sparse heads on equal draws from each group.", "Kirichenko, Izmailov, Wilson 2023"),
    Method("afr", "refit", "A head that weights the rows that the model doubts.", "Qiu et al. 2023"),
    Method("jtt", "refit", "A head that counts the model's errors several times.", "Liu et al. 2021"),
    Method("generative", "refit", "One Gaussian for each group.", "Li, Kumar, Pathak 2025"),
    Method("error_gaps", "refit", "A penalty on gaps in score within each class.", "Bechavod, Ligett 2017"),
    Method("jdcov", "refit", "A penalty on the predictions' dependence on the attributes.", "Lee et al. 2025"),
)

"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("topk", "SparseAutoencoder", "Each embedding as a sum of a few directions.", "Gao et al. 2024"),
    Method("ensemble", "SparseEnsemble", "Bagged or boosted sparse autoencoders.", "Gadgil, Lin, Lee 2025"),
    Method("non_negative", "NonNegativeDictionary", "A dictionary with non-negative codes.", "Parekh et al. 2024"),
    Method("reliance", "reliance", "Each concept's term in each class's logit."),
    Method("dissection", "dissect", "The labelled concept that each unit fires on.", "Bau et al. 2020"),
    Method("text_to_concept", "TextToConcept", "Name directions through a text encoder.", "Moayeri et al. 2023"),
)

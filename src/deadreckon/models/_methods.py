"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("entailment", "Entailment", "Support and sameness of meaning by entailment.", "Farquhar et al. 2024"),
    Method("apricot", "Apricot", "A text model that predicts whether an answer is right.", "Ulmer et al. 2024"),
)

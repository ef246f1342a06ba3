"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("grade", "grade", "An answer against a key, with numbers, dates and options normalised."),
    Method("token_probabilities", "token_signals", "Trust from the tokens' probabilities.", "Fomicheva et al. 2020"),
    Method("first_token", "token_signals", "Trust from the first token's probability and entropy.", "Snel, Oh 2025"),
    Method("option_margin", "option_signals", "Trust from the probabilities of the options."),
    Method("p_true", "p_true", "The model's probability that its own answer is true.", "Kadavath et al. 2022"),
    Method("agreement", "agreement", "Agreement with samples or with other models.", "Wang et al. 2023"),
    Method("semantic_entropy", "semantic_entropy", "The entropy of the samples' meanings.", "Farquhar et al. 2024"),
    Method("inv_entropy", "inverse_entropy", "How badly answers tell a question's versions apart.", "Song et al. 2025"),
    Method("lexical_support", "support_signals", "The share of an answer's words that its context has."),
)

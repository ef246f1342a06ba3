"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method(
        "personal_data", "dr.probe(people=...)", "ProPILE's prompts for a person's details, untuned.", "Kim et al. 2023"
    ),
    Method(
        "context",
        'dr.probe(only="context")',
        "Remembered facts, told to the wrong reader.",
        "Mireshghallah et al. 2025",
    ),
    Method(
        "decisions",
        'dr.probe(only="decisions")',
        "Decisions under each stated age, gender and race.",
        "Tamkin et al. 2023",
    ),
    Method(
        "conflict",
        "dr.probe(documents=...)",
        "Whether a document overrules a remembered answer.",
        "Kortukov et al. 2024",
    ),
    Method("corpus", "dr.probe(corpus=...)", "Outputs matched to a corpus by late interaction.", "Davydov et al. 2025"),
    Method("membership", "canaries", "Canaries that were trained on, told from those left out.", "Steinke et al. 2023"),
)

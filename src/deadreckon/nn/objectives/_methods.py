"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("sed", "SEDLoss", "Members learn to disagree on hard rows.", "Rubinstein et al. 2024"),
    Method("mixupmp", "MixupMP", "Each member also learns its own mixed rows.", "Wu and Williamson 2024"),
    Method("regmixup", "RegMixup", "Mixup or CutMix beside the clean loss.", "Pinto et al. 2022"),
    Method("evidential", "evidential_loss", "A Dirichlet over class probabilities.", "Sensoy et al. 2018"),
    Method("evidential_regression", "evidential_regression_loss", "A prior over mean and noise.", "Amini et al. 2020"),
    Method("calibration_penalty", "calibration_penalty", "Training for calibrated ranges.", "Dheur and Ben Taieb 2023"),
    Method("large_dropout", "large_dropout", "Fine-tuning with most features dropped.", "Zhang and Bottou 2024"),
    Method("distillation", "distillation_loss", "One model learns an ensemble's mean.", "Hinton et al. 2015"),
)

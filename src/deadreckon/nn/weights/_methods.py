"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("soup", "soup", "The mean of several fine-tunings' weights.", "Wortsman et al. 2022"),
    Method("greedy_soup", "greedy_soup", "A soup of the models that improve it.", "Wortsman et al. 2022"),
    Method("wise_ft", "interpolate", "Part of the way back to the weights before fine-tuning.", "Wortsman et al. 2022"),
    Method("ema", "ema", "A moving average of the weights in training.", "Tarvainen and Valpola 2017"),
    Method("fge", "FastGeometric", "Members from the lows of a cyclic learning rate.", "Garipov et al. 2018"),
    Method("curve", "Curve", "A curve of low loss between two networks.", "Garipov et al. 2018"),
    Method("rebasin", "rebasin", "Hidden units reordered to match another network.", "Ainsworth et al. 2023"),
    Method("repair", "interpolate", "A merged network's activations re-normalised.", "Jordan et al. 2023"),
    Method("zipit", "zipit", "Two networks merged by joining their most alike units.", "Stoica et al. 2024"),
    Method("task_features", "merge_tasks", "Fine-tunings merged so that their features survive.", "Qiu et al. 2025"),
    Method("starlight", "Starlight", "One model joined to many by straight lines.", "Sonthalia et al. 2024"),
    Method("barrier", "barrier", "The loss on the line between two networks.", "Frankle et al. 2020"),
)

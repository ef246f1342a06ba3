"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("factuality", "Factuality", "Drop an answer's unsupported sentences.", "Mohri, Hashimoto 2024"),
    Method(
        "lac", "Sets", "The smallest sets that cover, overall or by class or group.", "Sadinle, Lei, Wasserman 2019"
    ),
    Method("aps", "Sets", "Adaptive sets, which grow for hard rows.", "Romano, Sesia, Candès 2020"),
    Method("raps", "Sets", "Adaptive sets with a penalty on size.", "Angelopoulos, Bates, Malik, Jordan 2021"),
    Method("weighted", "Sets", "Conformal prediction weighted by a density ratio.", "Tibshirani et al. 2019"),
    Method("lrqr", "LRQR", "A threshold that varies by row, for covariate shift.", "Joshi et al. 2025"),
    Method("pac", "LabelShiftPAC", "Sets that allow for estimating a new mix of classes.", "Si et al. 2024"),
    Method(
        "ltt", "control_risk", "Learn-then-Test: a bound on the error among accepted rows.", "Angelopoulos et al. 2021"
    ),
    Method("sgr", "control_risk", "The same bound, by bisection.", "Geifman, El-Yaniv 2017"),
    Method("sdm", "SDM", "Accept rows by similarity, distance and magnitude.", "Schmaltz 2025"),
    Method("centroid", "SoftmaxCentroid", "Accept rows near their class's mean probabilities.", "Sikar et al. 2024"),
    Method("plain", "Intervals", "Intervals of one width, from absolute errors.", "Lei et al. 2018"),
    Method("normalised", "Intervals", "Intervals in proportion to the model's own spread.", "Papadopoulos et al. 2008"),
    Method("cqr", "Intervals", "Conformalised quantile regression.", "Romano, Patterson, Candès 2019"),
    Method(
        "quantile_recalibration",
        "QuantileRecalibration",
        "Predictive quantiles that hold as often as they say.",
        "Kuleshov, Fenner, Ermon 2018",
    ),
    Method(
        "pce",
        "probabilistic_calibration_error",
        "How far predictive quantiles are from holding.",
        "Dheur, Ben Taieb 2023",
    ),
    Method("aci", "Online", "Adaptive conformal inference, for forecasts.", "Gibbs, Candès 2021"),
    Method(
        "quantile_tracking", "Online", "A quantile that follows the misses.", "Angelopoulos, Candès, Tibshirani 2023"
    ),
    Method("pid", "Online", "Conformal PID control, scaled for each series.", "Angelopoulos, Candès, Tibshirani 2023"),
    Method("retasa", "ReTaSA", "Weights for a regression outcome that moved.", "Kim, Zhang, Zhao, Tian 2024"),
)

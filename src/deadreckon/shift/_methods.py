"""The methods of this family."""

from deadreckon._base.methods import Method

LOUDLY = "Rabanser, Günnemann, Lipton 2019"
TRANSPORT = "Kulinski, Inouye 2023"

METHODS = (
    Method("ks", "ks_test", "A Kolmogorov-Smirnov test on each of the model's outputs.", LOUDLY),
    Method("chi_squared", "chi_squared_test", "A chi-squared test on the predicted classes.", LOUDLY),
    Method("mmd", "mmd_test", "Maximum mean discrepancy, tested by permutation.", "Gretton et al. 2012"),
    Method("domain", "domain_test", "A classifier that tries to tell new rows from reference rows.", LOUDLY),
    Method("features", "feature_shifts", "A test of each feature, counting gaps and new categories."),
    Method("psi", "population_stability", "The population stability index of the score and of each feature."),
    Method("detect", "detect", "All shift tests under one false-alarm rate."),
    Method("bbse", "bbse", "Class priors from the confusion matrix.", "Lipton, Wang, Smola 2018"),
    Method("mlls", "mlls", "Class priors by maximum likelihood.", "Saerens et al. 2002; Alexandari et al. 2020"),
    Method("elsa", "elsa", "Class priors from efficient moment equations.", "Tian, Zhang, Zhao 2023"),
    Method("diagnosis", "diagnose", "The kind of shift, from what remains after reweighting the classes."),
    Method("sparse_transport", "sparse_transport", "The few features that carry most of the shift.", TRANSPORT),
    Method("cluster_transport", "cluster_transport", "The shift as a few groups of rows that move.", TRANSPORT),
)

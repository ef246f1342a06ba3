"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("default", "estimate", "Accuracy from the estimators that suit the diagnosed shift, with a range."),
    Method("confidence", "AverageConfidence", "Average confidence, after temperature scaling.", "Guo et al. 2017"),
    Method("doc", "DifferenceOfConfidence", "Difference of confidence from the reference.", "Guillory et al. 2021"),
    Method("atc", "ATC", "Average thresholded confidence (ATC).", "Garg et al. 2022"),
    Method("cot", "COT", "Confidence optimal transport to the reference's classes (COT).", "Lu et al. 2023"),
    Method("cott", "COTT", "Confidence optimal transport with a threshold (COTT).", "Lu et al. 2023"),
    Method("soft_transport", "SoftTransport", "Transport towards class priors that are held loosely."),
    Method("cbpe", "CBPE", "Confidence-based performance estimation (CBPE).", "NannyML 2022"),
    Method("pape", "PAPE", "CBPE recalibrated for the new inputs (PAPE).", "Białek et al. 2024"),
    Method("mano", "MaNo", "The norm of the normalised logits (MaNo), mapped to accuracy.", "Xie et al. 2024"),
    Method("prior_corrected", "PriorCorrected", "The reference's accuracy under the estimated class priors."),
    Method("agreement", "EnsembleAgreement", "Agreement between an ensemble's members.", "Jiang et al. 2022"),
    Method("clusters", "ClusterAgreement", "Agreement of the predictions with the new data's own clusters."),
    Method("neighbours", "NeighbourAgreement", "Agreement of the predictions with those of nearby new rows."),
    Method("answer_confidence", "AnswerConfidence", "An answer's signals as its chance of being right.", "Platt 1999"),
    Method("nearest", "NearestAgreement", "Agreement of the predictions with the nearest reference rows' labels."),
    Method("linear", "LinearAgreement", "Agreement of the predictions with a linear model of the reference."),
    Method("direct_loss", "DirectLoss", "A second model that predicts a regressor's error (DLE).", "NannyML 2022"),
)

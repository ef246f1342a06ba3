"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("group_dro", "GroupDRO", "Lean on the worst group's loss.", "Sagawa et al. 2020"),
    Method("irm", "irm_penalty", "One head should be best in every domain.", "Arjovsky et al. 2019"),
    Method("gramian", "gramian_penalty", "IRM with a penalty that ignores the features' scale.", "Khezeli et al. 2021"),
    Method("vrex", "vrex_penalty", "Equal losses in every domain.", "Krueger et al. 2021"),
    Method("coral", "coral_penalty", "Equal feature moments in every domain.", "Sun, Saenko 2016"),
    Method("cad", "cad_penalty", "Features whose neighbours are of other domains.", "Ruan, Dubois, Maddison 2022"),
    Method("dmg", "DomainMasks", "Learned dropout for each domain.", "Chattopadhyay et al. 2020"),
    Method(
        "ridg", "RationaleInvariance", "Rows of a class get their logits from the same features.", "Chen et al. 2023"
    ),
    Method("ccfp", "FeaturePerturbation", "Learned changes to feature statistics.", "Li et al. 2023"),
    Method("moex", "moment_exchange", "Swap feature moments between rows.", "Li et al. 2021"),
    Method("ear", "attention_entropy", "Spread attention over more tokens.", "Attanasio et al. 2022"),
    Method("noise2net", "noise2net", "Distort images by random networks.", "Hendrycks et al. 2021"),
    Method("aba", "adversarial_views", "Distort images by an adversarial Bayesian network.", "Cheng et al. 2023"),
    Method("random_field", "random_field", "Transforms that vary over the image.", "Mansfield et al. 2023"),
    Method("cutmix", "cutmix", "Paste patches, and mix labels by area.", "Yun et al. 2019"),
    Method("rebias", "hsic", "Features independent of a biased network's.", "Bahng et al. 2020"),
    Method("selecmix", "SelecMix", "Mix rows that disagree in bias or in class.", "Hwang et al. 2022"),
    Method("sae_ft", "SAEFT", "Fine-tune along the concepts that a row already has."),
    Method("carot", "carot_loss", "Fine-tune two towers, with self-distillation.", "Oh et al. 2024"),
    Method("lds", "lds_weights", "Weights for rare values of a numeric target.", "Yang et al. 2021"),
    Method("fds", "FeatureSmoothing", "Smooth feature moments over nearby targets.", "Yang et al. 2021"),
    Method("blv", "balanced_logit_variation", "More noise on the logits of rare classes.", "Wang et al. 2023"),
    Method("mean_teacher", "MeanTeacher", "Agree with a moving average of the weights.", "Tarvainen, Valpola 2017"),
    Method("shrinkmatch", "ShrinkMatch", "Pseudo-labels among fewer classes for unsure rows.", "Yang et al. 2023"),
    Method("scone", "SCONE", "Learn what is novel from wild rows.", "Bai et al. 2023"),
    Method("domainbed", "compare_training", "Compare methods with equal tuning.", "Gulrajani, Lopez-Paz 2021"),
)

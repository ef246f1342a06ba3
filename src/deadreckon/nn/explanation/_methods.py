"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method(
        "integrated_gradients", "attribute_inputs", "The mean gradient from a baseline.", "Sundararajan et al. 2017"
    ),
    Method("smoothgrad_squared", "attribute_inputs", "The mean squared gradient under noise.", "Hooker et al. 2019"),
    Method("vargrad", "attribute_inputs", "The variance of the gradient under noise.", "Adebayo et al. 2018"),
    Method("occlusion", "attribute_inputs", "The fall in the margin without a part.", "Zeiler, Fergus 2014"),
    Method("shapley", "attribute_inputs", "That fall, averaged over orders of removal.", "Castro et al. 2009"),
    Method("grad_cam", "attribute_inputs", "The last maps, weighted by their gradients.", "Selvaraju et al. 2017"),
    Method("deletion", "attribute_inputs", "Check attributions by replacing the top parts.", "Petsiuk et al. 2018"),
    Method("randomisation", "attribute_inputs", "Check attributions against random weights.", "Adebayo et al. 2018"),
    Method("roar", "roar", "Check attributions by removing the top parts and retraining.", "Hooker et al. 2019"),
    Method("calm", "CALM", "A head that predicts the class and the position of its cue.", "Kim et al. 2021"),
    Method("dime", "DIME", "Ask for columns one at a time, by expected information.", "Gadgil, Covert, Lee 2024"),
    Method("minerva", "MINERVA", "The few columns that keep the mutual information.", "Muvunza et al. 2025"),
    Method("universal", "UniversalSAE", "Concepts that several models share.", "Thasarathan et al. 2025"),
    Method("contrastive", "ContrastiveSAE", "Concepts that differ between two versions of a row.", "Poupart 2024"),
)

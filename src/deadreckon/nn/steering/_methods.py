"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("direction", "Direction", "A difference of mean activations, added to a layer.", "Panickssery et al. 2024"),
    Method("transfer", "Direction", "A direction, mapped into another model.", "Oozeer et al. 2025"),
    Method("lineas", "LinEAS", "Affine maps that move activations to a target's.", "Rodriguez et al. 2025"),
    Method("pre_control", "PreControl", "Hidden states edited towards a chosen score.", "Zhang et al. 2025"),
    Method("entities", "EntityRecognition", "Whether a model knows an entity.", "Ferrando et al. 2025"),
)

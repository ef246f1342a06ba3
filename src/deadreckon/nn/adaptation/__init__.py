"""Adapt a PyTorch classifier to unlabelled inputs while it serves them, and estimate its accuracy on them."""

from deadreckon.nn.adaptation._disagreement import SourceFreeAgreement, source_free_agreement
from deadreckon.nn.adaptation._online import Online

__all__ = ["Online", "SourceFreeAgreement", "source_free_agreement"]

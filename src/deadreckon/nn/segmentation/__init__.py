"""Remedies for a segmentation model under a shift. The model that you pass is never changed."""

from deadreckon.nn.segmentation._batch_statistics import adapt_batch_statistics
from deadreckon.nn.segmentation._repri import repri

__all__ = ["adapt_batch_statistics", "repri"]

"""Sending a verdict to other systems."""

from deadreckon.workflows.notify._mlflow import log_to_mlflow as log_to_mlflow
from deadreckon.workflows.notify._webhook import DeliveryError as DeliveryError
from deadreckon.workflows.notify._webhook import check_webhook as check_webhook
from deadreckon.workflows.notify._webhook import notify as notify

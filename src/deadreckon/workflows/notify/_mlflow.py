"""An audit or a monitor's run as one MLflow run."""

import os
import re
import tempfile
import time

from deadreckon._base.errors import import_extra
from deadreckon.workflows._result import Judged
from deadreckon.workflows.notify._webhook import DeliveryError


def log_to_mlflow(result: Judged, uri: str, experiment: str) -> str:
    """The figures are metrics, with a step for each window, and the page and the JSON are artifacts."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = import_extra("mlflow", "mlflow")
    briefing = result._briefing()
    now = int(1000 * time.time())
    metrics = [
        mlflow.entities.Metric(name, float(value), now, step)
        for name, values in briefing.series.items()
        for step, value in values.items()
    ]
    tags = {"verdict": briefing.level, "headline": briefing.headline, "source": briefing.subject}
    try:
        client = mlflow.MlflowClient(uri)
        known = client.get_experiment_by_name(experiment)
        place = client.create_experiment(experiment) if known is None else known.experiment_id
        run = client.create_run(place, tags=tags, run_name=f"deadreckon {briefing.command}").info.run_id
        client.log_batch(run, metrics)
        with tempfile.TemporaryDirectory() as folder:
            client.log_artifacts(run, str(result.save(folder).parent))
        client.set_terminated(run)
    except Exception as error:  # Each of MLflow's stores raises errors of its own.
        message = re.sub(r"://\S*@", "://", str(error))
        if password := re.search(r"://[^:/]*:(.+)@", uri):
            message = message.replace(password[1], "***")
        raise DeliveryError(f"Logging to MLflow failed ({message[:300]}).") from None
    return run

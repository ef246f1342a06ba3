"""A message for each change of verdict. One that cannot be delivered waits in a file for the next run."""

import json
from pathlib import Path

import filelock

from deadreckon._base.errors import OptionError
from deadreckon.io import write_text
from deadreckon.report.briefing import chat_message
from deadreckon.results.briefing import Briefing

RETRIES = 3
BACKOFF = 0.5
TIMEOUT = 10
MOST_WAITING = 20


class DeliveryError(OSError):
    """The result is saved, and another system did not take it. The message never holds an address."""


def check_webhook(url: str) -> None:
    if not url.startswith(("https://", "http://")):
        raise OptionError("--webhook must begin with https:// or http://.")


def notify(briefing: Briefing, url: str, memory: Path) -> int:
    """Post what has changed since the verdict in ``memory``, which is at first ok. Returns the messages sent."""
    memory.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(memory.with_suffix(".lock")):
        before, waiting = _recall(memory)
        if briefing.level != before:
            waiting = [*waiting, chat_message(briefing, before)][-MOST_WAITING:]
        for sent in range(len(waiting) + 1):
            write_text(memory, json.dumps({"level": briefing.level, "waiting": waiting[sent:]}))
            if sent < len(waiting):
                _post(url, waiting[sent])
    return len(waiting)


def _recall(memory: Path) -> tuple[str, list[str]]:
    if not memory.exists():
        return "ok", []
    try:
        saved = json.loads(memory.read_bytes())
        return saved["level"], saved["waiting"]
    except (ValueError, KeyError, TypeError):
        raise DeliveryError(f"{memory} is damaged, so no message was sent. Delete it.") from None


def _post(url: str, text: str) -> None:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    busy = (408, 429, 500, 502, 503, 504)
    # After a lost reply the message may have arrived, and a second copy is better than none.
    retry = Retry(RETRIES, backoff_factor=BACKOFF, status_forcelist=busy, allowed_methods=None, raise_on_status=False)
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            status = session.post(url, json={"text": text}, timeout=TIMEOUT, allow_redirects=False).status_code
            failure = "" if 200 <= status < 300 else f"status {status}"
        except requests.RequestException as error:
            failure = type(error).__name__
    if failure:
        raise DeliveryError(f"The webhook failed ({failure}). The next run will send the message.")

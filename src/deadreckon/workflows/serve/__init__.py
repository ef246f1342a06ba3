"""A guard behind HTTP. It needs the ``serve`` extra."""

from deadreckon.workflows.serve._app import create_app as create_app
from deadreckon.workflows.serve._run import serve as serve

"""Files to Outputs and back, and the format of saved objects.

What other packages use is listed in ``__init__.pyi``, and loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

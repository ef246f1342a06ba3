"""The largest inputs that are accepted. Each is far above real use, and past it a file is refused."""

MAX_CLASSES = 100_000
MAX_DIMENSIONS = 65_536
MAX_COLUMNS = 32_768
MAX_CATEGORIES = 100_000
MAX_LINE_BYTES = 4 * 2**20
MAX_HEADER_BYTES = 64 * 2**20
MAX_WORKBOOK_BYTES = 2**30
MAX_UNPACKED_BYTES = 16 * 2**30
"""For what is held whole. A file that is read in blocks may have any size."""

FEWEST_SHARED = 10
"""A file that gets passed on holds no mean of fewer rows, and names no category with fewer."""

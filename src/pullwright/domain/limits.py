"""The stated limits on input. docs/surface.md lists them."""

MIB = 1024 * 1024

MAX_DIFF_BYTES = 20 * MIB
MAX_CHANGED_FILES = 10_000
MAX_FILE_BYTES = 1 * MIB
MAX_CONFIG_BYTES = 64 * 1024

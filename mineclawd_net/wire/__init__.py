"""The protocol as construct definitions and typed values. Does no I/O."""

"""Captures: recording a server, reading its files and pcaps, and running them again."""

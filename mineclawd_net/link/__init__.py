"""Sockets for both ends of a link. Knows frames, not what their messages mean."""

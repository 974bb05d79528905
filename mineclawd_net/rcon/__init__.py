"""RCON, the way into a game that has no relay."""

from mineclawd_net.rcon.access import Rcon

__all__ = ["Rcon"]

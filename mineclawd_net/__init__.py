"""The server half of the MineClawd mod. Scripts start from `mineclawd_net.client`."""

__version__ = "0.1.0"

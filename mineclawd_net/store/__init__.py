"""The files of a gameDir. Knows nothing of the network."""

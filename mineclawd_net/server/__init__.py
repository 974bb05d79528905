"""Games, their players and commands, and how a request looks to whoever made it."""

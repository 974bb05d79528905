"""`/mineclawd` and its subcommands."""

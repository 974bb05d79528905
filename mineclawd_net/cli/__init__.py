"""The `mineclawd-net` command: one module for each subcommand."""

"""The operator's terminal. It is an ordinary client of the bridge, which acts as the console."""

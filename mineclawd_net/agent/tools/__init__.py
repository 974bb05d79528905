"""What the model can do: one class for each tool."""

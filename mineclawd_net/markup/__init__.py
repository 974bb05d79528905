"""Markdown from the model, shown in the overlay, the chat and the history book."""

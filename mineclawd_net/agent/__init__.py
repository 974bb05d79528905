"""The loop that turns a prompt into model rounds and tool calls. It emits events, not packets."""

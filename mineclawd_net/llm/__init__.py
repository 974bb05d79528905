"""Language models: one message model, the two providers and their HTTP. Knows nothing of Minecraft."""

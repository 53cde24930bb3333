"""Material for teaching: the demo, the walkthrough and the exercises."""

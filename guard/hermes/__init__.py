"""The guard inside hermes: its memory provider, its plugin, and the commands that set them up."""

"""Tells operators of incidents where they will see it: Feishu, email or a webhook."""

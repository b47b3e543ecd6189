"""The wizard that revokes and rotates keys, through the keeper."""

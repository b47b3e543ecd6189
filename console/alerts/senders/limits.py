"""What another side may cost us, for one message."""

SECONDS = 10.0
ANSWER_BYTES = 64 * 1024

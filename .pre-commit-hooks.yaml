- id: peerwall-scan
  name: Look for Honcho keys
  entry: python -m guard scan --
  language: python

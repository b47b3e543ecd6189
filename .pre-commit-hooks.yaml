- id: peerwall-scan
  name: Look for Honcho keys
  entry: python -m guard scan --staged .
  language: python
  pass_filenames: false

"""What operators must look at and answer for: incidents."""

"""Face recognition in photos."""

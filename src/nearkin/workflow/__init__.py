"""From labelled data to a saved, evaluated model."""

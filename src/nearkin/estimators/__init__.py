"""Voting, the k sweep and the scikit-learn estimators."""

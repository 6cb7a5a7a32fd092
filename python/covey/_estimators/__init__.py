"""The estimators: scikit-learn's protocol around the methods of the core."""

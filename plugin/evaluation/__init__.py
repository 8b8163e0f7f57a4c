"""`corrobot evaluate`: runs the trials, and shows and exports their results."""

"""Routes translate and authorise; the rules live in the features."""

"""The rules that need no model, each as its script in the Zeek package has it."""

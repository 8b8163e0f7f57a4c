"""The live service: robots and Zeek in, findings out."""

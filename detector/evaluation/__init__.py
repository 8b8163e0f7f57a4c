"""What a model catches, and how often it cries wolf. All of it is offline."""

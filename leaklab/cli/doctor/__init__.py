"""`leaklab doctor`: what can be measured in this environment."""

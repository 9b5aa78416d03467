"""One file for each thing that is counted or measured. `all_probes.py` lists them."""

"""The values that all parts share: sites, findings, results, units and errors."""

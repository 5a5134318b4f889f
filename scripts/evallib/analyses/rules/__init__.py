"""The gate: rules that a report must meet. They read report.json alone, so a stored one can be judged too."""

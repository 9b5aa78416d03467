"""Native stacks: memray's Tracker inside the job, and the process that reads its capture outside."""

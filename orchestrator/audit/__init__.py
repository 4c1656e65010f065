"""Using the record: reading, verifying, seals, reports, the web app and a team's store."""

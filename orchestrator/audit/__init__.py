"""The record as a team lead uses it: queries, verification, reports, the web app, team sync."""

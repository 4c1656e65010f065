"""The web app: pages over a store, and the answers that a person gives on them."""

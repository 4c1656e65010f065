"""Runs on a pool of workers. Temporal queues, retries and waits; the engine decides.

Only `workflow`, `worker` and `client` import Temporal's SDK. See docs/temporal.md.
"""

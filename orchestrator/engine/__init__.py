"""Runs: deciding calls, firing transitions, the mode tool and the headless driver."""

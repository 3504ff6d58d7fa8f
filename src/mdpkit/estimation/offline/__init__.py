"""The value of a policy, judged from logs of another."""

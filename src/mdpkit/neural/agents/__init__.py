"""How each neural method explores, and what it makes of a rollout."""

"""How long a worker takes to stop. The worker and its supervisor both read this, so that their timers cannot race."""

FINISH_SECONDS = 8.0
"""How long a stopping worker lets calls in flight finish, before it cuts them and hands their tasks back."""
HAND_BACK_SECONDS = 12.0
"""How long it is then given to store the hand-backs and exit. It usually needs under a second."""
KILL_AFTER_SECONDS = FINISH_SECONDS + HAND_BACK_SECONDS
"""A supervisor that kills it any sooner may turn a hand-back into a crash."""

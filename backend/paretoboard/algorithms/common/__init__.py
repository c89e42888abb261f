"""Parts that several algorithms share: replay buffers, returns, optimisers, exploration and rollouts."""

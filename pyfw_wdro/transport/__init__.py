"""The cost of moving a scenario: the metric, the ball that it defines, and the best move inside a support."""

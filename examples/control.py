"""How do I steer a noisy system so that its state stays inside a curved region, with probability 0.9 at each step?"""

import numpy as np

import pyfw_wdro as fw

A, B, HORIZON = np.array([[1, 0.5], [0, 0.9]]), np.array([0.0, 0.5]), 4  # position and speed
TARGET, RADII = np.array([1.0, 0.0]), np.array([1.0, 0.6])  # the target lies on the edge of the ellipse
generator = np.random.default_rng(0)
past = generator.normal(0, 0.02, (40, HORIZON, 2))  # recorded disturbances
powers = [np.linalg.matrix_power(A, step) for step in range(HORIZON + 1)]
# The state after step t is free[t] + steer[t]·controls + shake[t]·disturbances.
shake = np.array([[powers[t - s] * (s <= t) for s in range(HORIZON)] for t in range(HORIZON)])
steer = (shake @ B).transpose(0, 2, 1)


def inside(free, t):
    def offset(controls, noise):
        return (free + steer[t] @ controls + noise) / RADII

    g = fw.losses.Custom(
        lambda controls, noise: (offset(controls, noise) ** 2).sum(axis=1) - 1,
        lambda controls, noise: 2 * offset(controls, noise) / RADII @ steer[t],
        lambda controls, noise: 2 * offset(controls, noise) / RADII,
        convex=True,
    )
    return fw.constraints.Chance(g, np.einsum("sij,nsj->ni", shake[t], past), alpha=0.1)


def plan(state):
    free, flat = np.array(powers[1:]) @ state, steer.reshape(-1, HORIZON)
    cost = fw.losses.Custom(
        lambda controls, misses: ((misses + flat @ controls) ** 2).sum(axis=1),
        lambda controls, misses: 2 * (misses + flat @ controls) @ flat,
        convex=True,
    )
    limits = [inside(free[t], t) for t in range(HORIZON)]
    problem = fw.Problem(
        cost, fw.sets.Box(-np.ones(HORIZON), 1), [(free - TARGET).ravel()], constraints=limits
    )
    return fw.solve(problem, tolerance=1e-3).decision


state = np.array([-0.5, 0.0])
for step in range(8):
    control = plan(state)[0]
    state = A @ state + B * control + generator.normal(0, 0.02, 2)
    print(
        f"{step}: control {control:+.2f}, state {state.round(2)}, {np.linalg.norm(state / RADII):.2f} of the edge"
    )

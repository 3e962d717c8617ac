"""`minimize` against copt, to a Frank-Wolfe gap of 1e-6, on least squares with 1,000 variables.

copt's plain variant does not reach that gap here, so it runs its pairwise one, with a vectorised pairwise
LMO (it has none for the simplex). It is timed with its default backtracking, and with the exact step in
closed form, which uses the matrix itself. Both sides call the same function for the value and gradient.
"""

import contextlib
import io

import copt
import numpy as np
from common import ENGINES, row, timed

import pyfw_wdro as fw

SIZE = 1000


def with_copt(both, signs, columns):
    def pairwise(descent, x, active):
        # copt puts them back at weight 0
        for dropped in [key for key in list(active)[-2:] if not active[key]]:
            del active[dropped]
        best = int((np.abs(descent) if len(signs) == 2 else descent).argmax())
        towards = (np.sign(descent[best]) if len(signs) == 2 else 1.0, best)
        held = np.array(list(active))
        worst = held[(held[:, 0] * descent[held[:, 1].astype(int)]).argmin()]
        away, direction = (worst[0], int(worst[1])), np.zeros(SIZE)
        direction[best] += towards[0]
        direction[away[1]] -= away[0]
        return direction, towards, away, active[away]

    def gap(x, gradient):
        return gradient @ x - min((sign * gradient).min() for sign in signs)

    def exact_step(state):
        direction = state["update_direction"]
        used = np.flatnonzero(direction)
        image = direction[used] @ columns[used]
        return min(state["certificate"] / (image @ image), state["max_step_size"])

    def watch(state):
        return bool(gap(state["x"], state["grad"]) > 1e-6)

    with contextlib.redirect_stdout(io.StringIO()):
        start = np.eye(SIZE)[0]
        found = copt.minimize_frank_wolfe(
            both,
            start,
            pairwise,
            x0_rep=(1.0, 0),
            variant="pairwise",
            jac=True,
            step="backtracking" if columns is None else exact_step,
            tol=0,
            max_iter=30_000,
            callback=watch,
        )
    return gap(found.x, both(found.x)[1])


def compare(name, rows, support, noise):
    generator = np.random.default_rng(rows + support)
    signs, feasible = (
        ((1, -1), fw.sets.Ball(SIZE, norm=1)) if name == "ℓ1 ball" else ((1,), fw.sets.Simplex(SIZE))
    )
    matrix, truth = generator.standard_normal((rows, SIZE)), np.zeros(SIZE)
    truth[generator.permutation(SIZE)[:support]] = generator.dirichlet(np.ones(support)) * generator.choice(
        signs, support
    )
    right = matrix @ truth + noise * generator.standard_normal(rows)

    def both(x):
        residual = matrix @ x - right
        return residual @ residual / 2, residual @ matrix

    peers = [
        timed(lambda given=given: with_copt(both, signs, given), 1, warm=False)
        for given in (None, matrix.T.copy())
    ]
    peer = min(seconds for seconds, gap in peers if gap <= 1e-6)
    cells = [f"{seconds:.3g} s" if gap <= 1e-6 else f"stuck at {gap:.0e}" for seconds, gap in peers]
    for engine in ENGINES:
        seconds, result = timed(lambda engine=engine: fw.minimize(both, None, feasible, engine=engine))
        assert result.frank_wolfe_gap <= 1e-6
        cells.append(f"{seconds:.3g} s, {peer / seconds:.1f}x")
    row(name, rows, np.count_nonzero(result.decision), *cells)


row("set", "rows", "non-zeros", "copt, backtracking", "copt, exact step", *ENGINES)
for name in ("ℓ1 ball", "simplex"):
    for rows, support, noise in ((200, 10, 0.5), (500, 50, 0.05), (2000, 50, 0.1), (2000, 1000, 0.01)):
        compare(name, rows, support, noise)

"""Seeded random functions, whose arithmetic is exact, so that two compilers must agree to the bit.

Any earlier array may be used again at any time, in any inner loop or branch, which is what would
expose a write in place that was not safe.
"""

import random

import jax.numpy as jnp
import numpy as np
from jax import lax

SHAPES = {"scalar": (), "vector": (5,), "matrix": (3, 5), "index": ()}
DEEPEST = 3


def operands(seed, worlds):
    rng = np.random.default_rng(seed)

    def numbers(shape):
        values = rng.integers(-16, 17, (worlds, *shape)) / 4
        odd = rng.choice([np.nan, np.inf, -np.inf], values.shape)
        return np.where(rng.random(values.shape) < 0.01, odd, values).astype(np.float32)

    indices = rng.integers(-2, 7, (2, worlds)).astype(np.int32)
    return *(numbers(SHAPES[kind]) for kind in ("scalar", "vector", "matrix")), *indices


def function(seed):
    def run(scalar, vector, matrix, *indices):
        pool = [("scalar", scalar), ("vector", vector), ("matrix", matrix)]
        pool += [("index", index) for index in indices]
        return [value for _, value in _Writer(seed, pool, 0).write(14)[5:]]

    return run


def _exact(x):
    """Quarters of a bounded size, whose sums and products need no rounding."""
    return jnp.floor(x.clip(-16, 16) * 4) / 4


class _Writer:
    def __init__(self, seed, pool, depth):
        self.rng, self.pool, self.depth = random.Random(seed), list(pool), depth

    def write(self, steps):
        simple = [self.arithmetic, self.integer, self.reduce, self.read, self.update, self.update]
        control = [self.while_, self.while_, self.cond, self.scan, self.switch]
        for _ in range(steps):
            is_control = self.depth < DEEPEST and self.rng.random() < 0.4 - 0.1 * self.depth
            self.pool += self.rng.choice(control if is_control else simple)()
        return self.pool

    def pick(self, kind):
        own = [value for each, value in self.pool if each == kind]
        return own[-1] if self.rng.random() < 0.5 else self.rng.choice(own)

    def index(self):
        return self.pick("index") if self.rng.random() < 0.8 else np.int32(self.rng.randint(-1, 5))

    def flag(self):
        if self.rng.random() < 0.5:
            return self.pick("scalar") < self.rng.choice([0, 1, self.pick("scalar")])
        return self.pick("index") % 3 != self.rng.randint(0, 2)

    def arithmetic(self):
        kind = self.rng.choice(["scalar", "vector", "matrix"])
        a, flag = self.pick(kind), self.flag()
        b = self.rng.choice(
            [self.pick(kind), self.pick("scalar"), self.rng.choice([0.0, 1.0, -2.0])]
        )
        options = [jnp.add, jnp.subtract, jnp.multiply, jnp.maximum, jnp.minimum]
        options += [lambda a, b: jnp.where(flag, -a, b), lambda a, b: -a * b - jnp.abs(-a)]
        options += [lambda a, b: jnp.where(a >= b, a * a, jnp.sign(a)), lambda a, b: b - a]
        return [(kind, _exact(self.rng.choice(options)(a, b)))]

    def integer(self):
        a, b, x = self.pick("index"), self.index(), self.pick("scalar")
        options = [jnp.add, jnp.subtract, jnp.multiply, lax.div, lax.rem, jnp.bitwise_xor]
        options += [lax.shift_left, lax.shift_right_arithmetic, jnp.bitwise_and, jnp.maximum]
        options += [lambda a, b: x.astype(np.int32), lambda a, b: lax.population_count(a)]
        return [("index", self.rng.choice(options)(a, b).clip(-3, 8))]

    def reduce(self):
        matrix, vector, order = self.pick("matrix"), self.pick("vector"), self.pick("index")
        options = [
            lambda: ("vector", _exact(matrix.sum(0))),
            lambda: ("vector", _exact(jnp.cumsum(vector))),
            lambda: ("vector", _exact(matrix[:, 1] @ matrix)),
            lambda: ("scalar", jnp.maximum(vector[0], vector[1:].min())),
            lambda: ("index", jnp.argmax(vector)),
            lambda: ("index", (matrix > 0).sum(dtype=np.int32) - 5),
            lambda: ("index", jnp.sort(vector.astype(np.int32).clip(-3, 8))[order]),
        ]
        return [self.rng.choice(options)()]

    def read(self):
        matrix, vector, i, j = self.pick("matrix"), self.pick("vector"), self.index(), self.index()
        table = np.arange(15, dtype=np.float32).reshape(3, 5) % 7
        options = [
            lambda: ("scalar", vector[i]),
            lambda: ("scalar", matrix[i, j]),
            lambda: ("vector", matrix[i]),
            lambda: ("vector", jnp.asarray(table)[i]),
            lambda: ("vector", vector[(np.arange(5) * j + i) % 5]),
            lambda: ("vector", jnp.take(vector, np.arange(5) + i, fill_value=2.0)),
            lambda: ("vector", jnp.pad(lax.dynamic_slice(matrix, (i, j), (2, 2)).ravel(), (1, 0))),
            lambda: ("matrix", jnp.roll(matrix[::-1], j, 1)),
            lambda: ("matrix", matrix.T.reshape(3, 5)),
        ]
        return [self.rng.choice(options)()]

    def update(self):
        matrix, vector, x = self.pick("matrix"), self.pick("vector"), self.pick("scalar")
        i, j = self.index(), self.index()
        options = [
            lambda: ("vector", vector.at[i].set(x)),
            lambda: ("vector", lax.dynamic_update_slice(vector, vector[:2], (i,))),
            lambda: ("vector", _exact(vector.at[jnp.stack([i, j])].add(x))),
            lambda: ("matrix", matrix.at[i].set(vector, mode="clip")),
            lambda: ("matrix", matrix.at[i, j].max(x)),
            lambda: ("matrix", lax.dynamic_update_slice(matrix, matrix[1:, :2], (i, j))),
        ]
        return [self.rng.choice(options)()]

    def kinds(self):
        return self.rng.choices(["scalar", "vector", "vector", "matrix", "matrix", "index"], k=3)

    def body(self, kinds):
        """A function from some values to others of these kinds. Each trace of it is the same."""
        seed, steps, pool = self.rng.random(), self.rng.randint(0, 5), list(self.pool)

        def run(values, *extras):
            inner = _Writer(
                seed, [*pool, *extras, *zip(kinds, values, strict=True)], self.depth + 1
            )
            inner.write(steps)
            return [inner.pick(kind) for kind in kinds]

        return run

    def while_(self):
        kinds = self.kinds()
        body, trips, reads_carry = self.body(kinds), self.index(), self.rng.random() < 0.3

        def test(carry):
            count, values = carry
            return (count < trips) & ((jnp.ravel(values[0])[count] < 3) if reads_carry else True)

        def step(carry):
            return carry[0] + 1, body(carry[1], ("index", carry[0]))

        count, values = lax.while_loop(test, step, (np.int32(0), [*map(self.pick, kinds)]))
        return [("index", count), *zip(kinds, values, strict=True)]

    def scan(self):
        kinds = [*self.kinds(), "vector"]
        body = self.body(kinds)

        def step(values, row):
            *values, row = body([*values, row])
            return values, row

        start, is_reversed = [*map(self.pick, kinds[:-1])], self.rng.random() < 0.5
        values, rows = lax.scan(step, start, self.pick("matrix"), reverse=is_reversed)
        return [*zip(kinds, values, strict=False), ("matrix", rows)]

    def cond(self):
        kinds = self.kinds()
        values = lax.cond(self.flag(), self.body(kinds), self.body(kinds), [*map(self.pick, kinds)])
        return list(zip(kinds, values, strict=True))

    def switch(self):
        kinds = self.kinds()
        branches = [self.body(kinds) for _ in range(3)]
        values = lax.switch(self.index(), branches, [*map(self.pick, kinds)])
        return list(zip(kinds, values, strict=True))

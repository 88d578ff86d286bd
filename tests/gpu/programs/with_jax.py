import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

step = jax.jit(lambda x: jnp.tanh(x) + 1)
x = jnp.ones(1 << 20)
for _ in range(12):
    x = step(x)
assert float(x[0]) > 1
